package oauthmcp_test

import (
	"context"
	"net/http"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// An alteredService is a provider whose answers a test can change.
type alteredService struct {
	oauthmcp.Provider
	startErr, identifyErr error
	// These are added to its own.
	idSuffix, issuerSuffix string
	revoked                int
}

func (p *alteredService) Info() oauthmcp.ProviderInfo {
	info := p.Provider.Info()
	info.ID, info.IndependentTokens = info.ID+p.idSuffix, true
	return info
}

func (p *alteredService) SignInURL(ctx context.Context, in oauthmcp.ProviderSignIn) (string, error) {
	if p.startErr != nil {
		return "", p.startErr
	}
	return p.Provider.SignInURL(ctx, in)
}

func (p *alteredService) Identify(ctx context.Context, in oauthmcp.ProviderSignIn, params url.Values) (oauthmcp.Identity, error) {
	if p.identifyErr != nil {
		return oauthmcp.Identity{}, p.identifyErr
	}
	id, err := p.Provider.Identify(ctx, in, params)
	id.Issuer += p.issuerSuffix
	return id, err
}

func (p *alteredService) RevokeToken(context.Context, *oauth2.Token) error {
	p.revoked++
	return nil
}

func (p *alteredService) option(c *oauthmcp.Config) {
	p.Provider, c.LinkProviders = c.LinkProviders[0], []oauthmcp.Provider{p}
}

func TestALinkedServicesFailureIsNotBlamedOnTheSignIn(t *testing.T) {
	var service alteredService
	inLinkWorld(t, func(t *testing.T, w *linkWorld) {
		page := w.Open(w.Browser("alice"), w.linkURL(w.job("alice")))

		service.startErr = testkit.ErrOutage
		w.Seen(w.Submit(page, "decision", "allow")).Fails(http.StatusServiceUnavailable, "linked_service_unavailable")

		service.startErr, service.identifyErr = nil, &oauthmcp.DeniedError{Reason: "It is not in our organization."}
		refused := w.Submit(page, "decision", "allow")
		w.Seen(refused).Fails(http.StatusForbidden, "link_refused")
		says(t, refused, "It is not in our organization.", "Start again")
		omits(t, refused, "Use another account") // which would change the account here, and not there

		service.identifyErr, service.issuerSuffix = nil, "/other"
		w.Seen(w.Submit(page, "decision", "allow")).Fails(http.StatusInternalServerError, "host_mistake")

		service.issuerSuffix = ""
		w.allow(page)
	}, service.option)
}

func TestATokenThatComesAfterTheSessionHasEndedIsRevoked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var service alteredService
		w := withLinks(newSSOWorld(t).Server, service.option)
		b := w.Browser("")
		page := w.Submit(w.Open(b, w.linkURL(w.toolOf(""))), "provider", "sso")
		time.Sleep(15*time.Minute - time.Second)
		callback := w.stopAt("mcp.example.com", b, page)
		time.Sleep(2 * time.Second)
		signIn := w.Open(b, callback)
		says(t, signIn, "Sign in to link Files")
		w.allow(w.Submit(signIn, "provider", "sso"))
		if service.revoked != 1 {
			t.Errorf("%d tokens were revoked, want only the one that was not kept", service.revoked)
		}
	})
}
