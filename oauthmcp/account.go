package oauthmcp

import (
	"context"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
)

// An ExternalUser is someone who has signed in at a provider, or whose ID-JAG, outside issuer's token
// or [OldToken] has been verified.
type ExternalUser struct {
	Identity
	// Provider is the ID of the [Provider] that they signed in with. It is empty for an ID-JAG and for
	// an outside issuer's token.
	Provider string
	// Tenant is the ID of their tenant, if they have one.
	Tenant string
}

// An AccountLinker maps people from a [Provider], a tenant's identity provider or an [OutsideIssuer]
// to the host's accounts, or refuses them.
type AccountLinker interface {
	// LinkAccount returns the host's account for the person. A User without a Subject lets them in under
	// a subject made of their issuer and sub, as [Principal] describes, and ErrDenied refuses them. Any
	// other error is an outage. Match on Tenant, Issuer and Subject: two tenants at one issuer may use
	// the same subject, and an issuer can claim any email address that it likes.
	LinkAccount(ctx context.Context, u ExternalUser) (User, error)
}

// AccountLinkerFunc makes a function an [AccountLinker].
type AccountLinkerFunc func(ctx context.Context, u ExternalUser) (User, error)

// LinkAccount calls f.
func (f AccountLinkerFunc) LinkAccount(ctx context.Context, u ExternalUser) (User, error) {
	return f(ctx, u)
}

// Everyone is a Config.Accounts that lets in all who can sign in, each under their own subject.
var Everyone AccountLinker = AccountLinkerFunc(func(context.Context, ExternalUser) (User, error) { return User{}, nil })

// accountsHook adapts the host's linker to admission. It returns nil for none.
func accountsHook(linker AccountLinker, timeout time.Duration) func(context.Context, admit.ExternalUser) (admit.User, error) {
	if linker == nil {
		return nil
	}
	return func(ctx context.Context, u admit.ExternalUser) (admit.User, error) {
		user, err := call.Ask(ctx, observe.Accounts, timeout, func(ctx context.Context) (User, error) {
			return linker.LinkAccount(ctx, ExternalUser{Identity: Identity(u.Identity), Provider: u.Provider, Tenant: u.Tenant})
		})
		if err != nil {
			return admit.User{}, classify(err, catalog.SignInRefused, catalog.Unavailable)
		}
		return admit.User(user), checkUser(user)
	}
}
