package oauthmcp

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
)

// withLogin asks the host's login who is signed in, and calls signedIn with them. If they have to
// sign in at a provider, it calls atProvider with those that they may choose from.
//
// If signedIn finds that their session is older than a revocation, the login is asked once more,
// for a fresh sign-in.
func (b *browser) withLogin(in SignIn, signedIn func(User) error, atProvider func(providerList) error) error {
	user, providers, err := b.authenticate(b.authenticator, in)
	if err != nil {
		return err
	}
	if providers != nil {
		return atProvider(providers)
	}
	err = signedIn(user)
	switch {
	case !errors.Is(err, admit.ErrStaleProof):
		return err
	case in.Fresh:
		return catalog.SignInTooOld
	}
	in.Fresh = true
	return b.withLogin(in, signedIn, atProvider)
}

// authenticate returns the host's user, or else the providers to sign in with. login may be nil.
func (b *browser) authenticate(login Authenticator, in SignIn) (User, providerList, error) {
	_, b.canSwitch = b.authenticator.(AccountSwitcher)
	user, err := User{}, UseProvider("")
	if login != nil {
		user, err = b.askLogin(login, in)
	}
	if to, ok := errors.AsType[handOverError](err); ok {
		providers, err := b.offeredProviders(b.r.Context(), to, in.Tenant)
		b.canSwitch = b.canSwitch || err == nil
		return User{}, providers, err
	}
	b.account = cmp.Or(user.Name, user.Subject)
	switch {
	case errors.Is(err, ErrSignInStarted) && b.prompt.none:
		return User{}, nil, catalog.LoginRequired
	case errors.Is(err, ErrSignInStarted):
		return User{}, nil, ErrSignInStarted
	case err != nil:
		return User{}, nil, classify(err, catalog.SignInRefused, catalog.Unavailable)
	case user.Subject == "":
		return User{}, nil, catalog.HostMistake.Because(errors.New("Config.Authenticator returned no Subject and no error"))
	}
	return user, nil, checkUser(user)
}

func (b *browser) askLogin(login Authenticator, in SignIn) (User, error) {
	in.Language = b.language().Tag.String()
	w := b.w
	if b.limits.FormAction {
		w = &loginResponse{ResponseWriter: w, browser: b}
	}
	if b.prompt.none { // its page must not be shown, but it may have renewed its session's cookie
		unsent := unsentResponse{}
		w = unsent
		defer func() {
			for _, cookie := range unsent.Header().Values("Set-Cookie") {
				b.w.Header().Add("Set-Cookie", cookie)
			}
		}()
	}
	ctx, span := observe.BeginCall(b.r.Context(), observe.Authenticator)
	user, err := call.Recovered(func() (User, error) {
		// It has the ResponseWriter, so it cannot be abandoned like other callbacks.
		ctx, cancel := context.WithTimeout(ctx, b.timeout)
		defer cancel()
		return login.Authenticate(w, b.r.WithContext(ctx), in)
	})
	if errors.Is(err, ErrSignInStarted) || errors.As(err, new(handOverError)) {
		span.End(nil)
	} else {
		span.End(err)
	}
	return user, err
}

// An unsentResponse is an http.ResponseWriter that keeps only its header.
type unsentResponse http.Header

func (w unsentResponse) Header() http.Header       { return http.Header(w) }
func (unsentResponse) Write(p []byte) (int, error) { return len(p), nil }
func (unsentResponse) WriteHeader(int)             {}

// admit asks for admission: to the client and the resource of the authorization request, if
// there is one.
func (b *browser) admit(ctx context.Context, asked admit.Request, proof admit.Proof) (admit.Decision, error) {
	if req := b.request; req != nil {
		asked.Client, asked.Resource, asked.Scope = admit.LookedUp(req.client), req.resource, strings.Join(req.scopes, " ")
		asked.Client.Unproven = req.device != nil && clients.IsUnprovenOnDevice(req.client.Kind, req.client.Public)
	}
	decision, err := b.gate.Admit(ctx, asked, proof)
	decision.Describe(&b.event)
	b.account = cmp.Or(decision.Name, b.account)
	if proof.External != nil {
		b.profile = decision.Profile
	}
	if err == nil || errors.Is(err, catalog.WorkspaceNotChosen) {
		err = cmp.Or(b.checkHint(decision), err)
	}
	return decision, err
}

// admitUser is admit for one of the host's own users.
func (b *browser) admitUser(ctx context.Context, way admit.Way, user User) (admit.Decision, error) {
	asked := admit.Request{Way: way, Subject: user.Subject, Data: user.Data, Tenant: user.Tenant, Workspace: user.Workspace}
	b.profile = admit.User(user).Profile()
	return b.admit(ctx, asked, admit.Proof{At: user.SignedInAt})
}
