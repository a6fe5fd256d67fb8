package oauthmcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/once"
	"github.com/gooauthmcp/go-oauthmcp/internal/seal"
	"github.com/gooauthmcp/go-oauthmcp/internal/tenantid"
	"github.com/gooauthmcp/go-oauthmcp/internal/upstreamtoken"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// callback takes a provider's authorization response.
func (b *browser) callback(ctx context.Context) error {
	if len(b.r.URL.RawQuery) > httpapi.MaxQuerySize {
		return catalog.QueryTooLong
	}
	params, err := httpapi.ParseParams(b.r.URL.RawQuery)
	if err != nil {
		return err
	}
	if err := httpapi.RequireSingle(params, "state", "code", "iss", "error"); err != nil {
		return err
	}
	id, ok := b.callbackProviderID()
	if !ok {
		return catalog.NotFound
	}
	b.retry = Form{Method: http.MethodGet, Action: b.urls.Path(httpapi.Callback(id)) + "?" + b.r.URL.RawQuery}
	key := b.stateKey(params.Get("state"))
	in, state, err := b.loadSignIn(ctx, key, id)
	if err != nil {
		return err
	}
	b.useLocales(in.Locales)
	b.forDevice = in.Device
	b.start = b.startOver(in)
	if kept, ok, err := b.keptAnswer(ctx, key.ID, state == stateUsed); err != nil {
		return err
	} else if ok {
		return b.resumeSignIn(ctx, kept)
	}
	if state != stateOpen {
		return catalog.BadCallback.Because(errors.New("the state has expired or was used"))
	}
	return b.identify(ctx, in, key, params)
}

// identify asks the provider who has signed in, and acts on its answer. The key is that of the state.
func (b *browser) identify(ctx context.Context, in upstreamSignIn, key storage.Key, params url.Values) error {
	p, err := b.providerOf(ctx, in)
	if err != nil {
		return err
	}
	request := b.providerSignIn(in, params.Get("state"))
	identity, err := call.Ask(ctx, p.target("Identify"), b.timeout, func(ctx context.Context) (Identity, error) {
		return p.Identify(ctx, request, params)
	})
	result := signedIn{SignIn: in, StateID: key.ID, Receipt: once.NewReceipt(), At: time.Now()}
	switch {
	case err != nil && in.SelectAccount && params.Has("error") && params.Get("error") != "access_denied":
		in.SelectAccount = false // some providers refuse a prompt that they do not know
		return b.startSignIn(ctx, p, in)
	case errors.Is(err, ErrBadCallback):
		if in.Tenant != "" { // or one state could send junk to a customer's provider for ten minutes
			_ = b.codes.ConsumeCode(b.callbacks.Attach(ctx), key, string(result.Receipt))
		}
		return catalog.BadCallback.Because(err)
	case errors.Is(err, ErrDenied):
		result.Denied = true
		result.Refusal, _ = errors.AsType[*DeniedError](err)
	case err != nil:
		if params.Has("error") { // the same answer would only fail again
			b.retry = Form{Method: http.MethodGet, Action: b.start}
		}
		return catalog.ProviderOutage(in.Link != nil).Because(err)
	default:
		result.Extras = upstreamtoken.ExtrasOf(identity.Token)
		if result.Identity, err = checkIdentity(admit.Identity(identity)); err != nil {
			return err
		}
	}
	return b.finishSignIn(ctx, result, false)
}

// callbackProviderID returns the ID that ends the request's path, if it can be a provider's.
func (b *browser) callbackProviderID() (id string, ok bool) {
	folder, id := path.Split(b.r.URL.Path)
	if b.tenantProviders != nil && strings.HasSuffix(folder, "/"+tenantProviderPrefix) {
		return tenantProviderPrefix + id, tenantid.Valid(id)
	}
	_, ok = b.providers.findInEither(b.linkProviders, id)
	return id, ok
}

// startOver returns the address of the page at which a sign-in began.
func (b *browser) startOver(in upstreamSignIn) string {
	if in.Query == "" {
		return cmp.Or(in.ReturnTo, b.connectionsPath(in.PageTenant))
	}
	address := withParams(b.startOf(in.Query), "ui_locales", in.Locales)
	if in.LimitsAge {
		address = withParams(address, "max_age", strconv.Itoa(int(in.MaxAge.Seconds())))
	}
	if in.SelectAccount {
		address = withAccountChoice(address)
	}
	return address
}

// A signInState says whether a provider's answer may still be taken.
type signInState int

const (
	stateOpen signInState = iota
	stateUsed
	stateExpired
)

// loadSignIn returns a sign-in that this browser began at this provider (RFC 9700 §4.7.1).
func (b *browser) loadSignIn(ctx context.Context, key storage.Key, providerID string) (in upstreamSignIn, state signInState, err error) {
	code, err := b.codes.GetCode(b.callbacks.Attach(ctx), key)
	if errors.Is(err, storage.ErrNotFound) || (err == nil && !code.ExpiresAt.After(time.Now())) {
		return in, stateExpired, catalog.BadCallback.Because(errors.New("the state is unknown or has expired"))
	} else if err != nil {
		return in, stateExpired, fmt.Errorf("reading a sign-in: %w", err)
	}
	in, live, err := openValue[upstreamSignIn](b.keys, seal.UpstreamState, key.ID, code.Data)
	switch {
	case err != nil:
		return in, stateExpired, fmt.Errorf("unsealing a sign-in: %w", err)
	case in.Provider != providerID || !slices.Contains(b.browserIDs(), in.Browser):
		return in, stateExpired, catalog.BadCallback.Because(errors.New("the state is of another browser or another provider"))
	case code.Receipt != "":
		return in, stateUsed, nil
	case !live:
		return in, stateExpired, nil
	}
	return in, stateOpen, nil
}

// checkIdentity holds a provider to its contract, and to what fits in a form and a grant.
func checkIdentity(id admit.Identity) (admit.Identity, error) {
	if len(id.Subject) > maxSubjectSize || strings.Contains(id.Subject, "\x00") {
		return admit.Identity{}, catalog.BadCallback.Because(fmt.Errorf("the provider's sub is over the limit of %d bytes, or has a NUL", maxSubjectSize))
	}
	encoded, err := json.Marshal(id)
	size := len(id.Issuer) + len(id.Subject) + len(id.Organization) + len(id.Email)
	if id.Token != nil {
		size += len(id.Token.AccessToken) + len(id.Token.RefreshToken) + len(id.Token.TokenType)
	}
	switch {
	case err != nil:
	case id.Issuer == "" || id.Subject == "" || strings.Contains(id.Issuer, "#") || !utf8.ValidString(id.Issuer+" "+id.Subject):
		err = errors.New("a Provider returned no Subject, no Issuer, an Issuer with a fragment, or text that is not UTF-8")
	case size > 32<<10 || len(encoded) > 96<<10:
		err = errors.New("a Provider returned an Identity over the limit of 96 KiB, or 32 KiB without its Claims")
	default:
		return id, nil
	}
	return admit.Identity{}, catalog.HostMistake.Because(err)
}
