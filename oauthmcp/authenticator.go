package oauthmcp

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/tenantid"
)

// An Authenticator is the host's own login.
type Authenticator interface {
	// Authenticate returns who is signed in, usually from a session cookie. If nobody is,
	// it writes a response that starts a sign-in which ends at in.ReturnTo, and returns
	// ErrSignInStarted; or it writes nothing and returns UseProvider. ErrDenied refuses
	// the person, and any other error is an outage. The request may be a POST whose body
	// has been read.
	Authenticate(w http.ResponseWriter, r *http.Request, in SignIn) (User, error)
}

// AuthenticatorFunc makes a function an [Authenticator].
type AuthenticatorFunc func(w http.ResponseWriter, r *http.Request, in SignIn) (User, error)

// Authenticate calls f.
func (f AuthenticatorFunc) Authenticate(w http.ResponseWriter, r *http.Request, in SignIn) (User, error) {
	return f(w, r, in)
}

// An AccountSwitcher is an [Authenticator] that can let the person choose another account. The pages
// then have "Use another account", and honour prompt=select_account.
type AccountSwitcher interface {
	Authenticator
	// SwitchAccount writes a response that offers a choice of account and ends at in.ReturnTo, and
	// returns ErrSignInStarted; or it writes nothing and returns UseProvider. Any site can link to an
	// address that calls it, so it should sign nobody out until they have chosen.
	SwitchAccount(w http.ResponseWriter, r *http.Request, in SignIn) error
}

// ErrSignInStarted is how an [Authenticator] says that it has answered the request.
var ErrSignInStarted = errors.New("oauthmcp: sign-in started")

// UseProvider returns the error by which an [Authenticator] hands a sign-in to the [Provider] with
// this ID. With "" it goes to the [TenantProvider] of SignIn.Tenant, if that has one, and otherwise
// the person chooses among Config.Providers.
func UseProvider(id string) error { return handOverError{id: id} }

// UseTenantProvider is [UseProvider] for a tenant's own provider, from Config.ProviderResolver. It
// is for a login that has learned the tenant itself, as from the domain of an email address.
func UseTenantProvider(tenant string) error { return handOverError{tenant: tenant} }

type handOverError struct{ id, tenant string }

func (e handOverError) Error() string { return fmt.Sprintf("oauthmcp: use provider %q", e.id+e.tenant) }

// SignIn says why the server asks who is signed in.
type SignIn struct {
	// ReturnTo is the absolute URL, on this server, to send the browser to afterwards.
	ReturnTo string
	// Client, Resource and LoginHint are set only for a consent page. LoginHint is the client's guess at
	// an account: do not trust it.
	Client    ClientInfo
	Resource  string
	LoginHint string
	// Fresh means start a new sign-in: the session is older than a revocation, or than the client's
	// prompt=login or max_age allows. Any site's link can ask for that, so show your login form
	// without ending the session first.
	Fresh bool
	// Tenant is the resource's, or the "tenant" parameter of the connections page or the device
	// page. It says where the person wants to go, and not that they belong there.
	Tenant string
	// Language is the one of Pages.Languages that the person is seeing.
	Language string
}

// A User is one of the host's accounts.
type User struct {
	// Subject is its lasting ID: up to 512 bytes of UTF-8, not beginning with
	// "provider:", "tenant:" or "client:".
	Subject string
	// Name tells the person who is signed in; Subject if empty.
	Name string
	// SignedInAt, if known, makes a session that is older than a revocation, or than a client
	// accepts, sign in again.
	SignedInAt time.Time
	// Data, up to 4 KiB, is stored encrypted in the grant and comes back in [Principal]. It is never
	// logged.
	Data []byte
	// Tenant, if set, admits them to that tenant's resources, and lets their grants be listed and
	// revoked by it. It is not asked for again, so revoke their grants when they leave.
	Tenant string
	// Workspace, if set, is the only one that they are offered.
	Workspace string
	// Email, like Name, is shared with a client that the person lets see it, by Config.OpenID. Set
	// EmailVerified only if you have verified the address: clients rely on it to admit people to a
	// company's workspace. No provider's claim sets it.
	Email         string
	EmailVerified bool
}

const (
	maxSubjectSize  = 512
	maxHostDataSize = 4 << 10
)

func checkUser(u User) error {
	for _, prefix := range []string{grant.ProviderPrefix, grant.TenantPrefix, grant.MachinePrefix} {
		if strings.HasPrefix(u.Subject, prefix) {
			return catalog.HostMistake.Because(fmt.Errorf("User.Subject has the reserved prefix %q", prefix))
		}
	}
	if !utf8.ValidString(u.Subject) {
		return catalog.HostMistake.Because(errors.New("User.Subject is not UTF-8; write a binary ID in hex"))
	}
	if u.Tenant != "" && !tenantid.Valid(u.Tenant) {
		return catalog.HostMistake.Because(errors.New("User.Tenant " + tenantid.Rule))
	}
	if len(u.Email) > admit.MaxEmailSize || !utf8.ValidString(u.Email) {
		return catalog.HostMistake.Because(errors.New("User.Email is over the limit of 320 bytes, or is not UTF-8"))
	}
	if len(u.Subject) > maxSubjectSize || len(u.Data) > maxHostDataSize {
		return catalog.HostMistake.Because(errors.New("User.Subject is over the limit of 512 bytes, or User.Data over that of 4 KiB"))
	}
	return nil
}
