package grant

import (
	"cmp"
	"context"
	"strings"
	"time"
)

// OldSubject names whoever moves in and had this sub at the old server, while that was an outside
// issuer. It leaves the issuer out, because the server that replaces it is not told which one it was.
func OldSubject(sub string) string { return Person{Subject: sub}.OwnSubject() }

// NoTenant picks those who move in without a tenant, in a selector of an [OldSubject]. It is no
// valid tenant ID, and is stored.
const NoTenant = "no tenant"

// OldSubjectRevokedSince is [Manager.RevokedSince] for the [OldSubject] of an owner who moves in.
func (m *Manager) OldSubjectRevokedSince(ctx context.Context, o Owner, t time.Time) (bool, error) {
	return m.anyIsSince(ctx, o.oldCutoffKeys(), t)
}

// oldSubjects returns each [OldSubject] that an owner who moves in may have: the old server's sub
// was the host's ID for them, or their provider's.
func (o Owner) oldSubjects() (subjects []string) {
	if o.Subject != o.Person.OwnSubject() {
		subjects = append(subjects, OldSubject(o.Subject))
	}
	if sub := o.Person.Subject; sub != "" && sub != o.Subject {
		subjects = append(subjects, OldSubject(sub))
	}
	return subjects
}

// asOld returns the owner as a selector of an [OldSubject] sees it.
func (o Owner) asOld(subject string) Owner {
	return Owner{Subject: subject, ClientID: o.ClientID, Tenant: cmp.Or(o.Tenant, NoTenant), Workspace: o.Workspace}
}

func (o Owner) oldCutoffKeys() (indexes []string) {
	for _, subject := range o.oldSubjects() {
		_, more := o.asOld(subject).cutoffKeys()
		indexes = append(indexes, more...)
	}
	return indexes
}

// ExcludesMovedIn is [Selector.Excludes] for a selector of an [OldSubject].
func (s Selector) ExcludesMovedIn(g *Grant) bool {
	return g.Owner().asOld(s.Subject).selector().only(s.fields()) != s
}

// SplitOwnSubject undoes [Person.OwnSubject]. For any other subject ok is false.
func SplitOwnSubject(subject string) (p Person, ok bool) {
	rest, ok := strings.CutPrefix(subject, ProviderPrefix)
	if inTenant, isTenants := strings.CutPrefix(subject, TenantPrefix); isTenants {
		p.Tenant, rest, _ = strings.Cut(inTenant, ":")
		ok = p.Tenant != ""
	}
	p.Issuer, p.Subject, _ = strings.Cut(rest, "#")
	return p, ok && p.Subject != ""
}
