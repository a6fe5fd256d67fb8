package managed_test

import (
	"strings"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/jwks"
	"github.com/gooauthmcp/go-oauthmcp/internal/managed"
	"github.com/gooauthmcp/go-oauthmcp/internal/safehttp"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

// The rest of this package is tested through the server's handlers, in package oauthmcp.

func TestOnlyPrivateIssuersReachThePrivateNetwork(t *testing.T) {
	var public, private testkit.Network
	idp := &oauthmcptest.IdP{Issuer: "https://idp.corp.example"}
	private.Serve("idp.corp.example", idp)
	tenants, err := enterprise.Static(enterprise.Tenant{ID: "acme", IdentityProviders: []enterprise.IdentityProvider{{Issuer: idp.Issuer}}})
	if err != nil {
		t.Fatal(err)
	}
	a := &managed.Authority{
		Config: enterprise.Config{Tenants: tenants}, Audience: testkit.Issuer, Timeout: time.Minute,
		Keys:        jwks.NewCache(safehttp.New(safehttp.Options{Transport: &public})),
		PrivateKeys: jwks.NewCache(safehttp.New(safehttp.Options{Transport: &private})),
	}
	assertion := idp.Sign("oauth-id-jag+jwt", oauthmcptest.Claims{"sub": "alice", "aud": testkit.Issuer, "client_id": "agent"})

	a.PrivateIssuers = []string{idp.Issuer}
	if _, err := a.VerifyAssertion(t.Context(), assertion, "agent"); err != nil {
		t.Errorf("a private issuer: %v", err)
	}
	for _, named := range [][]string{nil, {idp.Issuer + "/other"}, {"https://idp.corp"}} {
		a.PrivateIssuers = named
		_, err := a.VerifyAssertion(t.Context(), assertion, "agent")
		if err == nil || !catalog.Retryable(err) || !strings.Contains(err.Error(), "PrivateIssuers") {
			t.Errorf("with PrivateIssuers %q: %v; want an outage that names the setting", named, err)
		}
	}
}

func TestATenantCannotAimAPrivateIssuersKeysElsewhere(t *testing.T) {
	var public, private testkit.Network
	idp := &oauthmcptest.IdP{Issuer: "https://idp.corp.example"}
	private.Serve("idp.corp.example", idp)
	private.Serve("keys.corp.example", idp)
	assertion := idp.Sign("oauth-id-jag+jwt", oauthmcptest.Claims{"sub": "alice", "aud": testkit.Issuer, "client_id": "agent"})
	for _, c := range []struct {
		uri     string
		listed  []string
		fetched bool
	}{
		{idp.Issuer + "/keys", []string{idp.Issuer}, true},
		{"https://keys.corp.example/keys", []string{idp.Issuer}, false},
		{"https://keys.corp.example/keys", []string{idp.Issuer, "https://keys.corp.example"}, true},
	} {
		tenants, err := enterprise.Static(enterprise.Tenant{ID: "acme", IdentityProviders: []enterprise.IdentityProvider{{Issuer: idp.Issuer, JWKSURI: c.uri}}})
		if err != nil {
			t.Fatal(err)
		}
		a := &managed.Authority{
			Config: enterprise.Config{Tenants: tenants, PrivateIssuers: c.listed}, Audience: testkit.Issuer, Timeout: time.Minute,
			Keys:        jwks.NewCache(safehttp.New(safehttp.Options{Transport: &public})),
			PrivateKeys: jwks.NewCache(safehttp.New(safehttp.Options{Transport: &private})),
		}
		_, err = a.VerifyAssertion(t.Context(), assertion, "agent")
		if (err == nil) != c.fetched || err != nil && !strings.Contains(err.Error(), "origin of its jwks_uri") {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
