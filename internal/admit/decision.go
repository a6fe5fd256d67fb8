package admit

import (
	"cmp"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
)

// A Principal is who has been admitted, and to what. The guard caches and shares it, so it must
// not be changed after the decision.
type Principal struct {
	Subject, Tenant, Workspace, ClientID, GrantID string
	// Resource is nil in a principal that a host made by hand, which has only ResourceURL.
	Resource    *resource.Resource
	ResourceURL string
	// Scopes are held, and Obtainable could be had by asking for them.
	Scopes, Obtainable []string
	Entitlements       []string
	Data               []byte
	// OverQuota, if set, is the answer to their new calls. They are admitted all the same, because
	// a client whose refresh fails signs the person out.
	OverQuota *catalog.Error
	// Actor is the client that got the caller's token by exchange, if any.
	Actor string
	// Token is the caller's access token. It is set only for token exchange and introspection, in a
	// copy that no other request shares.
	Token *grant.AccessToken
	// Outside is set if the caller has another issuer's token.
	Outside *OutsideCaller
	// KeyOwner is the Subject as it was admitted, if the caller has an API key.
	KeyOwner string
}

// An OutsideCaller is what it takes to admit the holder of an outside token again, who has no grant
// to remember it.
type OutsideCaller struct {
	// Subject is the principal's, as it was admitted.
	Subject string
	Person  grant.Person
	// ProvedAt is as in a [Proof]. EndsAt, unless zero, is when work that the token began must end.
	ProvedAt, EndsAt time.Time
}

// A Decision is what admission has learned. It comes with an error too, filled in as far as
// the steps got, so that a refusal can name who was refused.
type Decision struct {
	Principal Principal
	// Name is what to call an external user on a page.
	Name   string
	Person grant.Person
	// Profile is what OpenID Connect may share of an external user.
	Profile grant.Profile
	// Workspaces are those that the principal may connect. If there is just one, they are in it.
	Workspaces []Workspace
	// Cutoffs are those that a new grant is made under.
	Cutoffs grant.Cutoffs
	// MaxAge, unless zero, is how long a new grant may rest on this decision.
	MaxAge time.Duration
	// TenantAccessTTL is enterprise.Tenant.AccessTTL.
	TenantAccessTTL time.Duration
}

// Describe notes in an event who the decision is about.
func (d *Decision) Describe(e *audit.Event) {
	e.SetPerson(d.Person)
	e.Subject = cmp.Or(d.Principal.Subject, e.Subject)
	e.Tenant, e.Workspace = d.Principal.Tenant, ""
	if len(d.Workspaces) == 1 { // otherwise the workspace is only what the request claims
		e.Workspace = d.Principal.Workspace
	}
	if res := d.Principal.Resource; res != nil {
		e.Resource = res.Address()
	}
}

// Owner returns whose revocations end this access.
func (d *Decision) Owner() grant.Owner {
	p := &d.Principal
	return grant.Owner{Subject: p.Subject, ClientID: p.ClientID, Tenant: p.Tenant, Workspace: p.Workspace, Person: d.Person, Actor: p.Actor}
}

// NewGrant returns the grant for a client that [Gate.Admit] has admitted. It is not stored yet.
func (d *Decision) NewGrant(c *clients.Client) *grant.Grant {
	p := &d.Principal
	g := &grant.Grant{
		Subject: p.Subject, Resource: p.Resource.ID, Scope: strings.Join(p.Scopes, " "), HostData: string(p.Data),
		Person: d.Person, Cutoffs: d.Cutoffs, TenantAccessTTL: d.TenantAccessTTL,
		Client: grant.Client{ID: c.ID(), Name: c.Name, Kind: int64(c.Kind), MustAuthenticate: !c.Public, RequiresDPoP: c.RequiresDPoP},
	}
	if d.Person.Tenant == "" {
		g.HostTenant = p.Tenant
	}
	if len(d.Workspaces) == 1 {
		g.Workspace = d.Workspaces[0].forGrant()
	}
	g.Cap(d.MaxAge)
	return g
}
