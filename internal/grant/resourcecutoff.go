package grant

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/digest"
)

// This server's own tokens end when its issuer changes. Outside and old tokens do not: they are for
// a resource, whatever server guards it. So a server that takes them raises each cutoff once more
// for each of its resources, where the next server at that URL finds it and no other does.

// atResource returns the manager of the cutoffs that a resource keeps. It has no grants.
func (m *Manager) atResource(url string) *Manager {
	return &Manager{Issuer: "urn:oauthmcp:resource:" + digest.Of("resource", url), Store: m.Store, Logger: m.Logger}
}

// RaiseResourceCutoffs is the part of [Manager.RaiseCutoff] that outlasts the issuer.
func (m *Manager) RaiseResourceCutoffs(ctx context.Context, index Index, at time.Time) error {
	for _, url := range m.Resources {
		if err := m.atResource(url).raiseMark(ctx, index, at); err != nil {
			return err
		}
	}
	return nil
}

// RevokedAtResource is [Manager.RevokedSince] for the cutoffs that a resource keeps. For someone
// who moves in, those of their [OldSubject] count too.
func (m *Manager) RevokedAtResource(ctx context.Context, url string, o Owner, movesIn bool, t time.Time) (bool, error) {
	_, indexes := o.cutoffKeys()
	if movesIn {
		for _, subject := range o.oldSubjects() {
			old := o
			old.Subject = subject
			_, more := old.cutoffKeys()
			indexes = append(indexes, more...)
		}
		indexes = slices.Compact(slices.Sorted(slices.Values(indexes)))
	}
	kept := m.atResource(url)
	values, err := kept.readAllMarks(ctx, indexes)
	if err != nil {
		return false, err
	}
	for i, index := range indexes {
		if revoked, err := kept.isSince(ctx, index, values[i], t); revoked || err != nil {
			return revoked, err
		}
	}
	return false, nil
}

// OldSubject names whoever moves in and had this sub at the old server, while that was an outside
// issuer. It leaves the issuer out, because the server that replaces it is not told which one it was.
func OldSubject(sub string) string { return Person{Subject: sub}.OwnSubject() }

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

// SplitOwnSubject undoes [Person.OwnSubject], but for the tenant. For any other subject ok is false.
func SplitOwnSubject(subject string) (issuer, sub string, ok bool) {
	rest, ok := strings.CutPrefix(subject, ProviderPrefix)
	if inTenant, isTenants := strings.CutPrefix(subject, TenantPrefix); isTenants {
		_, rest, ok = strings.Cut(inTenant, ":")
	}
	issuer, sub, _ = strings.Cut(rest, "#")
	return issuer, sub, ok && sub != ""
}
