package upstream

import (
	"context"
	"errors"
	"maps"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// requestTimeout bounds the fetches that outlive their caller's context.
const requestTimeout = 10 * time.Second

// A base is what every provider has, with or without OpenID Connect.
type base struct {
	info   oauthmcp.ProviderInfo
	params map[string]string
	// invalidGrantErrors are the host's codes for a dead refresh token.
	invalidGrantErrors []string
}

func newBase(a App, params map[string]string) base {
	return base{info: a.info(), params: maps.Clone(params)}
}

// Info implements [oauthmcp.Provider].
func (b base) Info() oauthmcp.ProviderInfo { return cloneInfo(b.info) }

// request returns the authorization request for a sign-in, with the host's scopes and
// parameters. The caller may change both.
func (b base) request(in oauthmcp.ProviderSignIn) oauthclient.Request {
	params := map[string]string{}
	maps.Copy(params, b.params)
	return oauthclient.Request{
		RedirectURL: in.RedirectURL, State: in.State, Verifier: in.Verifier,
		Scopes: sliceset.Distinct(b.info.Scopes, in.Scopes), Params: params,
	}
}

func checkSignIn(in oauthmcp.ProviderSignIn) error {
	if in.RedirectURL == "" || in.State == "" || in.Verifier == "" {
		return errors.New("upstream: a sign-in needs a RedirectURL, a State and a Verifier")
	}
	return nil
}

// refresh implements [oauthmcp.Provider]'s Refresh, by a client's refresh token grant.
func (b base) refresh(ctx context.Context, t *oauth2.Token, redeem func(context.Context, string) (*oauth2.Token, error)) (*oauth2.Token, error) {
	if t == nil || t.RefreshToken == "" {
		return nil, errNoRefreshToken
	}
	token, err := redeem(ctx, t.RefreshToken)
	if err != nil {
		return nil, b.refreshError(err)
	}
	return token, nil
}
