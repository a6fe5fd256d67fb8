package oauthmcp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/digest"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/seal"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// signInLife bounds the time at a provider, and again the retries after it.
const signInLife = 10 * time.Minute

// An upstreamSignIn is what is stored while the person is at a provider.
type upstreamSignIn struct {
	// Query is the approved authorization request, or empty for the connections page.
	Query     string   `json:"query,omitempty"`
	Scopes    []string `json:"scopes,omitempty"`
	LoginHint string   `json:"login_hint,omitempty"`
	Fresh     bool     `json:"fresh,omitempty"`

	// Device is set if Query is a device's.
	Device bool `json:"device,omitempty"`

	Provider string `json:"provider"`
	Browser  string `json:"browser"`
	Nonce    string `json:"nonce"`
	Verifier string `json:"verifier"`

	StartedAt time.Time `json:"started_at,omitzero"`

	// Resource is [authRequest.narrowedTo]. Tenant and Issuer are set for a tenant's own provider.
	Resource string `json:"resource,omitempty"`
	Tenant   string `json:"tenant,omitempty"`
	Issuer   string `json:"issuer,omitempty"`
	// PageTenant is the connections page's parameter.
	PageTenant string `json:"page_tenant,omitempty"`
	// ReturnTo is the path of the page that began a sign-in without a Query, unless that is the
	// connections page. Link is set if the provider's account is to be linked.
	ReturnTo string       `json:"return_to,omitempty"`
	Link     *pendingLink `json:"link,omitempty"`
	// GroupsClaim is as in [ProviderSignIn].
	GroupsClaim string `json:"groups_claim,omitempty"`
	// SelectAccount, LimitsAge and MaxAge are as in [prompt], and Locales is [browser.locales].
	SelectAccount bool          `json:"select_account,omitempty"`
	LimitsAge     bool          `json:"limits_age,omitempty"`
	MaxAge        time.Duration `json:"max_age,omitempty"`
	Locales       string        `json:"locales,omitempty"`
}

// withPrompt returns the sign-in with what p asks of it. A provider that knows no choice of account
// gives the nearest thing with a fresh sign-in.
func (in upstreamSignIn) withPrompt(p prompt) upstreamSignIn {
	in.SelectAccount, in.LimitsAge, in.MaxAge, in.Fresh = p.selectAccount, p.limitsAge, p.maxAge, p.selectAccount || p.wantsLogin()
	return in
}

func (in upstreamSignIn) narrowsAccess() bool {
	return in.Device || in.Resource != "" || in.Tenant != "" || in.Link != nil
}

func (b *browser) providerSignIn(in upstreamSignIn, state string) ProviderSignIn {
	return ProviderSignIn{
		RedirectURL: b.urls.URL(httpapi.Callback(in.Provider)), State: state, Nonce: in.Nonce, Verifier: in.Verifier,
		Scopes: slices.Clone(in.Scopes), LoginHint: in.LoginHint, Fresh: in.Fresh, IdentifyOnly: in.Query == "" && in.Link == nil,
		ForLink: in.Link != nil, GroupsClaim: in.GroupsClaim, SelectAccount: in.SelectAccount, MaxAge: in.MaxAge,
	}
}

func (b *browser) stateKey(state string) storage.Key {
	return storage.Key{Issuer: b.urls.Issuer, ID: digest.Of("upstream state", state)}
}

// startSignIn sends the browser to a provider. It is never reached before consent.
func (b *browser) startSignIn(ctx context.Context, p provider, in upstreamSignIn) error {
	in.Provider, in.Browser, in.Nonce, in.Verifier = p.ID, b.browserID(), rand.Text(), oauth2.GenerateVerifier()
	in.Query, in.StartedAt, in.Tenant, in.Issuer = queryToStore(in.Query), time.Now(), p.tenant, p.issuer
	in.Locales = b.locales()
	if in.Query != "" {
		var err error
		if in.GroupsClaim, err = b.groupsClaimAt(ctx, p); err != nil {
			return err
		}
	}
	state := rand.Text() + rand.Text()
	request := b.providerSignIn(in, state)
	address, err := call.Ask(ctx, p.target("SignInURL"), b.timeout, func(ctx context.Context) (string, error) { return p.SignInURL(ctx, request) })
	if err != nil {
		return catalog.ProviderOutage(in.Link != nil).Because(err)
	}
	key, expiresAt := b.stateKey(state), time.Now().Add(signInLife)
	// The record outlives the state, for the retries after a late callback.
	code := storage.Code{Key: key, ExpiresAt: expiresAt.Add(signInLife), Data: sealValue(b.keys, seal.UpstreamState, key.ID, in, expiresAt)}
	if len(code.Data) > storage.MaxDataSize {
		return catalog.QueryTooLong
	}
	if err := b.signInRates.take(len(code.Data)); err != nil {
		return err
	}
	if err := b.codes.CreateCode(b.signInStarts.Attach(ctx), code); err != nil && !errors.Is(err, storage.ErrConflict) {
		return fmt.Errorf("storing a sign-in: %w", err)
	}
	b.redirect(address)
	return nil
}
