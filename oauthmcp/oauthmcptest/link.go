package oauthmcptest

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// Link links a user's account at one of Config.LinkProviders, with this token and these scopes. The
// provider is not asked, so the token is never refreshed: using it after its Expiry ends the link.
// For one that is refreshed, link it at a fake provider with [Server.Browser].
func (s *Server) Link(user oauthmcp.User, provider string, token *oauth2.Token, scopes ...string) {
	s.t.Helper()
	i := slices.IndexFunc(s.cfg.LinkProviders, func(p oauthmcp.Provider) bool { return p.Info().ID == provider })
	if i < 0 || token == nil || token.AccessToken == "" {
		s.t.Fatalf("oauthmcptest: Link needs the ID of one of Config.LinkProviders, and a token with an AccessToken; the ID is %q", provider)
	}
	cfg, info := s.cfg, s.cfg.LinkProviders[i].Info()
	cfg.Authenticator = oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
		return user, nil
	})
	cfg.Providers, cfg.LinkProviders = nil, []oauthmcp.Provider{instantProvider{provider, oauthmcp.Identity{
		Issuer: cmp.Or(info.Issuer, instantIssuer), Subject: user.Subject, Token: withoutRefresh(token),
	}}}
	replica, browser := s.newReplica(cfg), NewBrowser()
	browser.Client.Transport = replica

	// A link would take over the scopes of the one that it replaces.
	ctx := oauthmcp.NewContext(s.t.Context(), oauthmcp.Principal{Subject: user.Subject, Tenant: user.Tenant, Resource: s.ResourceURL})
	links, _, err := replica.ListLinks(ctx, oauthmcp.Selector{Subject: user.Subject}, "")
	for _, link := range links {
		if link.Provider == provider && link.Tenant == user.Tenant {
			err = errors.Join(err, replica.RevokeLink(ctx, link.ID))
		}
	}
	if err != nil {
		s.t.Fatal(err)
	}
	address, err := replica.LinkURL(ctx, provider, slices.Concat(info.Scopes, scopes), "/")
	if err != nil {
		s.t.Fatalf("oauthmcptest: %s cannot link an account: %v", user.Subject, err)
	}
	page, err := browser.Open(address)
	if err == nil {
		page, err = page.Submit("decision", "allow")
	}
	if err != nil {
		s.t.Fatal(err)
	}
	if page.URL.Query().Get("result") != "linked" {
		s.t.Fatalf("oauthmcptest: %s linked no account: %d %s", user.Subject, page.Status, page.Text())
	}
}
