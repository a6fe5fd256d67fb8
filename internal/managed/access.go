package managed

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/directory"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
)

// ClaimedGroupsLife is the longest that a grant may go on a claim's word.
const ClaimedGroupsLife = 12 * time.Hour

// maxGroupsSize bounds the groups that a grant remembers.
const maxGroupsSize = 8 << 10

// A Member is a person of a tenant.
type Member struct {
	Person grant.Person
	// GroupsClaimed is set if nothing will say when the person's groups change.
	GroupsClaimed bool
	tenant        enterprise.Tenant
	// groupsProblem and matchProblem say why a claim of a new sign-in or assertion is unusable.
	groupsProblem, matchProblem string
	// beforeDirectory marks the person of a grant that has no directory user.
	beforeDirectory bool
}

// Access is what a tenant's rules give a person at one resource.
type Access struct{ Scopes, Entitlements []string }

func (a *Authority) member(t tenantIssuer, p grant.Person, payload json.RawMessage) Member {
	var c claims
	_ = json.Unmarshal(payload, &c) // without claims there are no groups, and no match
	p.Tenant = t.tenant.ID
	m := Member{Person: p, tenant: t.tenant}
	switch scim := t.tenant.SCIM; {
	case scim != nil:
		if scim.MatchClaim != "" {
			m.Person.DirectoryMatch, m.matchProblem = c.directoryMatch(scim.MatchClaim)
		}
	case a.Groups == nil:
		groups, problem := c.groups(cmp.Or(t.provider.GroupsClaim, defaultGroupsClaim))
		m.GroupsClaimed, m.Person.Groups, m.groupsProblem = true, groupsToKeep(groups, t.tenant.Access), problem
	}
	return m
}

// groupsToKeep keeps all groups if they are few, so that tomorrow's rules can see them, and
// otherwise those that today's rules name.
func groupsToKeep(groups []string, rules []enterprise.Rule) []string {
	slices.Sort(groups)
	groups = slices.Compact(groups)
	size := 0
	for _, group := range groups {
		size += len(group) + 2
	}
	if size <= maxGroupsSize {
		return groups
	}
	return slices.DeleteFunc(groups, func(group string) bool {
		return !slices.ContainsFunc(rules, func(r enterprise.Rule) bool { return r.Group == group })
	})
}

// A Request is a client asking for a resource.
type Request struct {
	ClientID string
	// NoClient is set for the host's own job, which needs no place among the approved clients.
	NoClient bool
	// Unproven is set if anyone could have claimed ClientID, so that no list can approve it.
	Unproven bool
	// IsResource reports whether a URL in a rule names the resource.
	IsResource func(url string) bool
}

// Decide applies the tenant's contract and rules. It notes in m which user of the
// directory the person is.
func (a *Authority) Decide(ctx context.Context, m *Member, r Request) (Access, error) {
	if c := m.tenant.Contract; !c.ManagedAuthorization || (!c.Expires.IsZero() && !time.Now().Before(c.Expires)) {
		return Access{}, catalog.NoContract.Because(fmt.Errorf("the contract is %+v", c))
	}
	if len(m.tenant.Clients) > 0 && !r.NoClient && !slices.Contains(m.tenant.Clients, r.ClientID) {
		return Access{}, catalog.ClientNotApproved
	}
	if len(m.tenant.Clients) > 0 && r.Unproven {
		return Access{}, catalog.ClientNotApproved.Withf("The device flow does not prove which application is asking.")
	}
	groups, err := a.groups(ctx, m)
	if err != nil {
		return Access{}, err
	}
	var access Access
	matched, needsGroups := false, false
	for _, rule := range m.tenant.Access {
		if rule.Everyone && rule.Group != "" { // only a host's own resolver can return one
			return Access{}, fmt.Errorf("tenant %s has a rule with both Group %q and Everyone: keep one", m.tenant.ID, rule.Group)
		}
		if len(rule.Resources) > 0 && !slices.ContainsFunc(rule.Resources, r.IsResource) {
			continue
		}
		needsGroups = needsGroups || rule.Group != ""
		if rule.Everyone || (rule.Group != "" && slices.Contains(groups, rule.Group)) {
			matched = true
			access.Scopes = append(access.Scopes, rule.Scopes...)
			access.Entitlements = append(access.Entitlements, rule.Entitlements...)
		}
	}
	if needsGroups && m.groupsProblem != "" {
		if !matched {
			return Access{}, catalog.NoMatchingRule.Withf("%s", m.groupsProblem)
		}
		event := audit.Event{ClientID: r.ClientID}
		event.SetPerson(m.Person)
		a.Log.Warn(ctx, event, "only the rules for everyone apply", errors.New(m.groupsProblem))
	}
	if !matched {
		return Access{}, catalog.NoMatchingRule
	}
	slices.Sort(access.Entitlements)
	access.Entitlements = slices.Compact(access.Entitlements)
	return access, nil
}

func (a *Authority) groups(ctx context.Context, m *Member) ([]string, error) {
	p := m.Person
	switch {
	case m.tenant.SCIM != nil:
		return a.directoryGroups(ctx, m)
	case a.Groups != nil:
		groups, err := call.Resolve(ctx, observe.Groups, a.Timeout, func(ctx context.Context) ([]string, error) {
			return a.Groups.ResolveGroups(ctx, enterprise.Person{Tenant: p.Tenant, Issuer: p.Issuer, Subject: p.Subject, Email: p.Email})
		})
		if err != nil {
			return nil, fmt.Errorf("resolving groups: %w", err)
		}
		return groups, nil
	}
	return p.Groups, nil
}

func errNoDirectory(tenant string) error {
	return fmt.Errorf("tenant %s uses SCIM, and enterprise.Config.Directory is not set", tenant)
}

const olderThanDirectory = "This connection is older than the organization's directory. Connect again."

func (a *Authority) directoryGroups(ctx context.Context, m *Member) ([]string, error) {
	tenant, scim, match := m.tenant.ID, *m.tenant.SCIM, m.Person.DirectoryMatch
	if a.Directory == nil {
		return nil, errNoDirectory(tenant)
	}
	switch {
	case cmp.Or(scim.MatchClaim, "sub") == "sub":
		match = m.Person.Subject
	case m.matchProblem != "":
		return nil, catalog.NotInDirectory.Withf("%s", m.matchProblem)
	case m.beforeDirectory && match == "":
		return nil, catalog.NotInDirectory.Withf(olderThanDirectory)
	}
	user, err := call.Ask(ctx, observe.Directory, a.Timeout, func(ctx context.Context) (directory.Member, error) {
		return directory.Find(ctx, a.Directory, a.Issuer, tenant, scim.MatchAttribute, match)
	})
	switch {
	case errors.Is(err, directory.ErrNotActive):
		return nil, catalog.NotInDirectory.Because(err)
	case err != nil:
		return nil, err
	case m.Person.DirectoryID != "" && m.Person.DirectoryID != user.ID:
		return nil, catalog.NotInDirectory.Because(errors.New("the claim now matches another user"))
	}
	if m.beforeDirectory {
		// Deactivation finds such a grant only by a sub that is spelled as in the directory.
		values, err := directory.Values(user.Entry, cmp.Or(scim.MatchAttribute, directory.ExternalID))
		if err != nil {
			return nil, err
		}
		if !slices.Contains(values, match) {
			return nil, catalog.NotInDirectory.Withf(olderThanDirectory)
		}
	}
	m.Person.DirectoryID = user.ID
	return user.Groups, nil
}
