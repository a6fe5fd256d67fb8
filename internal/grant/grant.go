// Package grant is the life cycle of a grant: approval, redemption, refresh and
// revocation. It knows nothing of HTTP or of the host's callbacks.
//
// A code or a refresh token is used in three steps, so that the caller can make its own
// checks between them: [Manager.Open] finds the grant, [Manager.CheckCode] or
// [Manager.CheckReuse] looks for a replay, and [Manager.Redeem] or [Manager.Rotate] commits.
// Until that last write the credential stays usable, whatever fails.
//
// [ErrGone] and the errors of the catalog are refusals. Any other error is an outage.
package grant

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/seal"
)

// A Grant is one approval of one client for one resource. Times are in Unix
// milliseconds.
type Grant struct {
	ID string

	Subject string
	// HostTenant is a tenant that the host named, where no identity provider vouches for one.
	HostTenant string
	Workspace  Workspace
	// Resource is a resource's ID.
	Resource string
	// Scope is space-separated, and never changes.
	Scope    string
	HostData string
	Client   Client
	Person   Person
	Upstream Upstream
	Link     Link
	OpenID   OpenID
	Binding  Binding
	Exchange Exchange
	// Device names the browser and the system in which it was approved, if they are known.
	Device string
	// DeviceFlow is set if the person approved by typing a user code, so that there is no redirect URI.
	DeviceFlow bool
	// OldSignInAt is the sign-in at the old server, or 1 if that is unknown. It is zero unless the
	// grant was made from an [OldToken].
	OldSignInAt int64

	CreatedAt, RefreshedAt, ExpiresAt int64
	// NotAfter caps ExpiresAt, unless it is zero.
	NotAfter int64
	// Cutoffs are those that the grant was made under.
	Cutoffs Cutoffs
	// TenantAccessTTL, unless zero, is the life that the person's tenant gives an access token. It
	// is not stored: admission sets it before each issue.
	TenantAccessTTL time.Duration

	// generation counts token pairs, and is 0 until the code is redeemed.
	generation int64
	// usedGeneration is the newest pair that has been used, and firstUses are the
	// first uses that are still in grace.
	usedGeneration int64
	firstUses      []firstUse
	// calledAt is the last call at the guard that was recorded.
	calledAt int64
	// newerFields were written by a later release, and are written back untouched.
	newerFields string

	version int64
	stamp   seal.Stamp
	// underOldKey is set in a link that was read under a key that no longer seals.
	underOldKey bool
}

// Client is what a grant remembers of its client, so that a refresh needs no lookup.
type Client struct {
	ID, Name string
	// Kind is a clients.Kind.
	Kind     int64
	Redirect string
	// MustAuthenticate is set if the client has to, or did when the grant began.
	MustAuthenticate bool
	MayRefresh       bool
	// RequiresDPoP is dpop_bound_access_tokens.
	RequiresDPoP bool
}

// Person is who an outside issuer said the subject is. It is zero for the host's
// own users and for machines.
type Person struct {
	Issuer, Subject, Organization string
	// The rest is set only for a tenant's people.
	Tenant, Email string
	// Groups are those of a claim.
	Groups []string
	// DirectoryMatch finds the person in the directory, where they are DirectoryID.
	DirectoryMatch, DirectoryID string
	// SessionID is the sid claim: the session at the issuer, by which a logout may name the person.
	SessionID string
	// TenantProvider is the ID of the provider that vouched, if the tenant itself supplied it.
	// Unmanaged is then set unless the tenant's contract and rules govern the person.
	TenantProvider string
	Unmanaged      bool
}

// The subjects that the library forms begin with one of these, and a host's own never do.
const (
	ProviderPrefix = "provider:"
	TenantPrefix   = "tenant:"
	MachinePrefix  = "client:"
)

// OwnSubject returns the person's subject here, for when they are not linked to one of the
// host's accounts. An issuer never has a fragment, so no two people can share one.
func (p Person) OwnSubject() string {
	if p.Tenant == "" {
		return ProviderPrefix + p.Issuer + "#" + p.Subject
	}
	return TenantPrefix + url.QueryEscape(p.Tenant) + ":" + p.Issuer + "#" + p.Subject
}

// Upstream is the person's token at a sign-in provider.
type Upstream struct {
	Provider                             string
	AccessToken, TokenType, RefreshToken string
	ExpiresAt                            int64
	// Scope is what the provider granted, with spaces between the names, and is empty in an older
	// grant. InstanceURL is where it serves the person, if it says.
	Scope, InstanceURL string
	// Lease names who may refresh the token, until LeaseEnds.
	Lease     string
	LeaseEnds int64
	// ConfirmedAt is when the provider last vouched for the person, by a sign-in or a refresh. It
	// is zero in an older grant. An older replica leaves it as it is, which only brings the next
	// confirmation forward.
	ConfirmedAt int64
}

// A firstUse is when a pair of tokens was first presented.
type firstUse struct{ generation, at int64 }

var idPattern = regexp.MustCompile(`^[0-9a-f]{32}$`)

// IsID reports whether text has the form of a grant's ID.
func IsID(text string) bool { return idPattern.MatchString(text) }

// Tenant returns the tenant that the grant is filed under, if any.
func (g *Grant) Tenant() string { return cmp.Or(g.Person.Tenant, g.HostTenant) }

// ResourceURL returns the canonical URL in the resource's ID.
func (g *Grant) ResourceURL() string {
	url, _, _ := strings.Cut(g.Resource, "#")
	return url
}

// Pending reports whether the grant's code has yet to be redeemed.
func (g *Grant) Pending() bool { return g.generation == 0 }

// Cap makes the grant end within life, at the latest. Zero sets no limit.
func (g *Grant) Cap(life time.Duration) {
	if life == 0 {
		return
	}
	if end := time.Now().Add(life).UnixMilli(); g.NotAfter == 0 || end < g.NotAfter {
		g.NotAfter = end
	}
}

func (g *Grant) extend(now int64, life time.Duration) {
	g.ExpiresAt = now + life.Milliseconds()
	if g.NotAfter != 0 {
		g.ExpiresAt = min(g.ExpiresAt, g.NotAfter)
	}
}
