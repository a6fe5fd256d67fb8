package admit

import (
	"encoding/json"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/managed"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
)

// A Request says who wants what.
type Request struct {
	Way    Way
	Client Client
	// Actor is the client that acts for Client by token exchange, if any.
	Actor string
	// Resource is nil on the connections page.
	Resource *resource.Resource
	// Scope is what is asked for, or what was granted, with spaces between the names.
	Scope string
	// FixedScope is set for a credential that can never be traded for one with more scopes.
	FixedScope bool

	// Subject, Data and Person are empty if a [Proof] has an external user.
	Subject string
	Data    []byte
	Person  grant.Person
	// Tenant is one that the host names. Only Person's brings a contract and rules with it.
	Tenant string
	// Workspace is the one that was chosen or that the credential names, if any.
	Workspace string
	// GrantedIn is what a grant remembers of that workspace.
	GrantedIn grant.Workspace
	// Entitlements are those that the credential itself carries.
	Entitlements []string

	// Grant is the grant that is rechecked, and GrantID and Cutoffs are its. A confirmation
	// updates it, so that the caller's next write does not conflict.
	Grant   *grant.Grant
	GrantID string
	Cutoffs grant.Cutoffs
}

// A Client is the application that acts for the principal.
type Client struct {
	ID string
	// Kind is zero if ID is only a label from the host, and names none of this server's clients.
	Kind clients.Kind
	// LookedUp is set if this request has looked the client up. A lookup applies the client
	// policy before it fetches anything, so the policy is not asked twice.
	LookedUp bool
	// Unproven is set if a device has only claimed the ID. See [clients.IsUnprovenOnDevice].
	Unproven bool
}

// LookedUp describes a client that this request has just looked up.
func LookedUp(c *clients.Client) Client { return Client{ID: c.ID(), Kind: c.Kind, LookedUp: true} }

// ForGrant returns the request that rechecks a grant for its resource.
func ForGrant(way Way, g *grant.Grant, res *resource.Resource) Request {
	r := Request{
		Way: way, Client: Client{ID: g.Client.ID, Kind: clients.Kind(g.Client.Kind)}, Resource: res, Scope: g.Scope,
		Subject: g.Subject, Person: g.Person, Tenant: g.HostTenant, Workspace: g.Workspace.ID, GrantedIn: g.Workspace,
		Actor: g.Exchange.Actor, Grant: g, GrantID: g.ID, Cutoffs: g.Cutoffs,
	}
	r.Client.Unproven = g.DeviceFlow && clients.IsUnprovenOnDevice(r.Client.Kind, !g.Client.MustAuthenticate)
	if g.HostData != "" {
		r.Data = []byte(g.HostData)
	}
	return r
}

// A Proof is how someone has just shown who they are.
type Proof struct {
	// At is when, or zero if that is not known.
	At time.Time
	// External is set if an outside issuer vouches for them.
	External *ExternalUser
	// Member is set if the proof has already named their tenant, as an ID-JAG does.
	Member *managed.Member
}

// FirstKnown returns the time of a [Proof] that may have lain unused for any length of time: the
// first of these that is set, or else one before every revocation. Some write zero for unset.
func FirstKnown(times ...time.Time) time.Time {
	for _, t := range times {
		if t.Unix() > 0 {
			return t
		}
	}
	return time.Unix(0, 0)
}

// An ExternalUser is someone whom a provider or a tenant vouches for, as in
// oauthmcp.ExternalUser.
type ExternalUser struct {
	Identity
	// Tenant is set in a [Proof] only if Provider is that tenant's own.
	Provider, Tenant string
	// OrganizationOptional is an outside issuer's setting. A provider's is in [Gate.Providers].
	OrganizationOptional bool
}

// An Identity is a person as an outside issuer knows them, as in oauthmcp.Identity.
type Identity struct {
	Issuer, Subject string
	Organization    string
	Email           string
	EmailVerified   bool
	Name            string
	SignedInAt      time.Time
	Claims          json.RawMessage
	Token           *oauth2.Token
}

// A User is one of the host's accounts, as in oauthmcp.User.
type User struct {
	Subject, Name     string
	SignedInAt        time.Time
	Data              []byte
	Tenant, Workspace string
	Email             string
	EmailVerified     bool
}
