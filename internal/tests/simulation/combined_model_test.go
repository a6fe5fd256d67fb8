package simulation_test

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// A way is how access was obtained.
type way string

const (
	byCode     way = "code"
	byDevice   way = "device"
	byOldToken way = "old token"
	byOutside  way = "outside token"
	byWorkload way = "workload"
	byExchange way = "exchange"
	byIDJAG    way = "ID-JAG"
)

// An access is a grant, or an outside or old token that stands for one.
type access struct {
	number                               int
	way                                  way
	subject, client, workspace, resource string
	// voucher is the customer whose identity provider vouched for the subject, if one did.
	voucher string
	// row and provider are the model's for resource and voucher, at the time that counts.
	row, provider int
	// usedProvider is set if they signed in at the voucher, and did not just bring its JWT.
	usedProvider bool
	key          *testkit.ProofKey
	openID       bool
	parent       *access

	// accessToken is empty for an old token that has not moved in.
	accessToken, refreshToken string
	expiresAt                 time.Time
	revoked                   bool
	// left is set if it was a grant when its subject left the workspace.
	left bool
	// allowedAt and refusedAt are the last times at which the model gave each verdict.
	allowedAt, refusedAt time.Time
}

func (a *access) String() string {
	return fmt.Sprintf("#%d (%s: %s by %s, with %s in %s at %s, bound %t)",
		a.number, a.way, a.subject, cmp.Or(a.voucher, "no customer"), a.client, a.workspace, a.resource, a.key != nil)
}

func (a *access) tenant() string { return tenantOf(a.workspace) }

// isAcmesToEnd reports whether acme's offboarding reaches a. An old token may be from before the
// move, when acme's access tokens were taken.
func (a *access) isAcmesToEnd() bool {
	return a.voucher == acme || (a.way == byOldToken && a.tenant() == acme)
}

type linkKey struct{ subject, tenant string }

// A link is an account at files.
type link struct {
	account string
	// asker is the access whose tool asked for it, as that then was.
	asker access
	// mayHaveEnded is set after a revocation that reaches it only if it has learned of the tenant's person.
	mayHaveEnded bool
}

// A model says who has access, from the host's tables and what has been revoked.
type model struct {
	// members has a subject and a workspace.
	members map[[2]string]bool
	// departures counts the times that each has left.
	departures map[[2]string]int
	// rows counts the customers who have had each URL, and providers those that each customer has had.
	rows, providers map[string]int
	// inactive has those whom acme has deactivated or deleted in its directory.
	inactive map[string]bool
	accesses []*access
	links    map[linkKey]*link
}

func newModel() *model {
	m := &model{
		members: map[[2]string]bool{{machine, workspaces[0]}: true}, departures: map[[2]string]int{},
		rows: map[string]int{}, providers: map[string]int{}, inactive: map[string]bool{}, links: map[linkKey]*link{},
	}
	for _, subject := range people {
		for _, workspace := range workspaces {
			m.members[[2]string{subject, workspace}] = true
		}
	}
	return m
}

func (m *model) workspacesOf(subject, tenant string) []string {
	return slices.DeleteFunc(slices.Clone(workspaces), func(id string) bool {
		return !m.members[[2]string{subject, id}] || (tenant != "" && tenantOf(id) != tenant)
	})
}

// A verdict is the reason to refuse, or one of the constants.
type verdict string

const (
	allowed verdict = "allowed"
	// either is for what the docs leave open, such as a decision that may still be cached.
	either verdict = "either"
)

func firstRefusal(verdicts ...verdict) verdict {
	for _, v := range verdicts {
		if v != allowed && v != either {
			return v
		}
	}
	if slices.Contains(verdicts, either) {
		return either
	}
	return allowed
}

func refusedIf(condition bool, reason verdict) verdict {
	if condition {
		return reason
	}
	return allowed
}

// admission is the verdict on a, whatever has become of its tokens.
func (m *model) admission(a *access) verdict {
	isForCustomer := a.resource != testkit.Resource && a.resource != testkit.Archive
	return firstRefusal(
		refusedIf(a.revoked, "revoked"),
		refusedIf(a.parent != nil && m.admission(a.parent) != allowed, "its parent is refused"),
		refusedIf(a.voucher != "" && a.voucher != a.tenant(), "another customer's provider vouched"),
		refusedIf(a.voucher == acme && m.inactive[a.subject], "not in the directory"),
		refusedIf(isForCustomer && a.resource != urlOf(a.tenant()), "another customer's resource"),
		refusedIf(!m.members[[2]string{a.subject, a.workspace}], "not in the workspace"),
		refusedIf(a.left, "from an earlier membership"),
		// Only a grant is tied to one customer at a URL.
		refusedIf(a.way != byOutside && a.accessToken != "" && a.row != m.rows[a.resource], "the URL has changed hands"),
		refusedIf(a.usedProvider && a.provider != m.providers[a.voucher], "the provider was replaced"),
	)
}

func (a *access) expiry() verdict { return refusedIf(!time.Now().Before(a.expiresAt), "expired") }

// atGuard allows for a cached decision, which no revocation has to wait for.
func (m *model) atGuard(a *access) verdict {
	v := m.admission(a)
	if !a.revoked && time.Since(a.allowedAt) <= entitlementTTL && time.Since(a.refusedAt) <= entitlementTTL {
		v = either
	}
	return firstRefusal(v, a.expiry())
}

func (m *model) noteVerdicts() {
	for _, a := range m.accesses {
		if m.admission(a) == allowed {
			a.allowedAt = time.Now()
		} else {
			a.refusedAt = time.Now()
		}
	}
}

// ofLink is the verdict on a request for the token of a link, given that on its caller.
func (m *model) ofLink(key linkKey, admission func(*link) verdict) verdict {
	l := m.links[key]
	if l == nil {
		return "no link"
	}
	return firstRefusal(admission(l), refusedIf(l.mayHaveEnded, either))
}

// forJob is the verdict on a job that wants a link which has not ended.
func (m *model) forJob(key linkKey, l *link) verdict {
	asker := &l.asker
	switch {
	case len(m.workspacesOf(key.subject, key.tenant)) == 0:
		return "in none of the tenant's workspaces"
	case asker.voucher == globex: // only a grant can tell whether they have left
		return refusedIf(!slices.ContainsFunc(m.accesses, func(a *access) bool {
			return a.subject == key.subject && a.voucher == globex && m.admission(a) == allowed
		}), "no grant vouches for them")
	case asker.voucher == "" && slices.ContainsFunc(m.accesses, func(a *access) bool { return a.subject == key.subject && a.voucher == key.tenant }):
		return either // the link may have taken its person from that access
	}
	return firstRefusal(
		refusedIf(asker.row != m.rows[asker.resource], "the URL has changed hands"),
		refusedIf(asker.usedProvider && asker.provider != m.providers[asker.voucher], "the provider was replaced"),
	)
}

func (m *model) revoke(sel oauthmcp.Selector) {
	matches := func(have oauthmcp.Selector) bool {
		return have == oauthmcp.Selector{
			Subject: cmp.Or(sel.Subject, have.Subject), ClientID: cmp.Or(sel.ClientID, have.ClientID),
			Tenant: cmp.Or(sel.Tenant, have.Tenant), Workspace: cmp.Or(sel.Workspace, have.Workspace),
		}
	}
	for _, a := range m.accesses {
		a.revoked = a.revoked || matches(oauthmcp.Selector{Subject: a.subject, ClientID: a.client, Tenant: a.tenant(), Workspace: a.workspace}) ||
			(a.way == byExchange && sel == oauthmcp.Selector{ClientID: testkit.ResourceServerID})
	}
	for key := range m.links {
		if matches(oauthmcp.Selector{Subject: key.subject, Tenant: key.tenant}) {
			delete(m.links, key)
		}
	}
}

// leave ends a member's grants for good. An outside token, or an old one that has not moved in, has none.
func (m *model) leave(member [2]string) {
	m.members[member] = false
	m.departures[member]++
	for _, a := range m.accesses {
		a.left = a.left || (member == [2]string{a.subject, a.workspace} && a.way != byOutside && a.accessToken != "")
	}
}

// offboard is acme's revocation of one of its people.
func (m *model) offboard(subject string) {
	for _, a := range m.accesses {
		a.revoked = a.revoked || (a.subject == subject && a.isAcmesToEnd())
	}
	key := linkKey{subject, acme}
	if l := m.links[key]; l != nil && l.asker.voucher == acme {
		delete(m.links, key)
	} else if l != nil {
		l.mayHaveEnded = true
	}
}
