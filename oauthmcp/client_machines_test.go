package oauthmcp_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func TestMachineFeaturesAreAdvertisedOnlyWhenOn(t *testing.T) {
	off := testkit.New(t)
	on := off.Another(testkit.WithResourceServer, func(c *oauthmcp.Config) {
		c.Clients = append(c.Clients, oauthmcp.Client{ID: "indexer", Workload: &oauthmcp.Workload{Issuer: clusterIssuer, Subject: podSubject}})
	})
	for s, want := range map[*testkit.Server]bool{off: false, on: true} {
		m, authMD := serverMetadata(s), s.Do(http.MethodGet, s.Issuer()+"/auth.md", "").OK().Body
		for what, got := range map[string]bool{
			"the exchange grant":     slices.Contains(m.GrantTypesSupported, testkit.TokenExchange),
			"the JWT bearer grant":   slices.Contains(m.GrantTypesSupported, clients.JWTBearer),
			"introspection_endpoint": m.IntrospectionEndpoint == s.Endpoint("introspect"),
			"its route":              slices.ContainsFunc(s.Routes(), func(r oauthmcp.Route) bool { return r.Path == "/oauth/introspect" }),
			"exchange in auth.md":    strings.Contains(authMD, ": token exchange"),
			"workloads in auth.md":   strings.Contains(authMD, ": workload identity"),
		} {
			if got != want {
				t.Errorf("%s: %t, want %t", what, got, want)
			}
		}
		// The JWT bearer grant alone is not Enterprise-Managed Authorization.
		if len(m.AuthorizationGrantProfilesSupported) > 0 || len(s.Extensions()) > 0 || strings.Contains(authMD, "For an employee") {
			t.Errorf("ID-JAGs are advertised: %+v", m)
		}
		s.TryRegister(`{"grant_types":["`+clients.JWTBearer+`","`+testkit.TokenExchange+`"]}`).Fails(400, "invalid_metadata")
	}
	off.ResourceServer().Exchange("token").Fails(400, "unsupported_grant_type")
	w := httptest.NewRecorder()
	if off.IntrospectionHandler().ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/", nil)); w.Code != http.StatusNotFound {
		t.Errorf("the handler answers %d while it is off", w.Code)
	}
}

func TestNewRefusesUnsafeMachines(t *testing.T) {
	const gitHub = "https://token.actions.githubusercontent.com"
	type client = oauthmcp.Client
	type w = oauthmcp.Workload
	secret := []string{testkit.ResourceServerSecret}
	exchange := func(from, to string) client { return client{Exchanges: []oauthmcp.Exchange{{From: from, To: to}}} }
	base := testkit.New(t, testkit.WithResourceServer, func(c *oauthmcp.Config) {
		c.Resources = append(c.Resources, oauthmcp.Resource{URL: testkit.Issuer + "/mail", Name: "Mail", Scopes: []oauthmcp.Scope{{Name: "mail", Default: true}}})
	})
	try := func(c client) error {
		cfg := base.Config
		c.ID = "machine"
		cfg.Clients = []client{c}
		_, err := oauthmcp.New(cfg)
		return err
	}
	for field, unsafe := range map[string][]client{
		"Exchanges[0].From": {exchange("https://elsewhere.example/mcp", testkit.Archive)},
		"Exchanges[0].To":   {exchange(testkit.Resource, "")},
		"Exchanges[0]":      {exchange(testkit.Resource, testkit.Resource+"/"), exchange(testkit.Resource, testkit.Issuer+"/mail")},
		"Introspects": {
			{Introspects: []string{testkit.Resource}}, {Secrets: secret, Introspects: []string{"*"}},
			{Secrets: secret, Introspects: []string{testkit.Resource, testkit.Archive}}, {Secrets: secret, ChecksAudience: true},
		},
		"Workload.Issuer": {
			{Workload: &w{Subject: podSubject}}, {Workload: &w{Subject: "spiffe://example.org/a"}}, {Workload: &w{Subject: podSubject, JWKSURI: clusterIssuer}},
			{Workload: &w{Issuer: "http://cluster.example", Subject: podSubject}}, {Workload: &w{Issuer: "kubernetes/serviceaccount", Subject: podSubject}},
		},
		"Workload.Subject": {{Workload: &w{Issuer: clusterIssuer}}, {Workload: &w{Issuer: gitHub, Subject: "repo:acme/notes:*"}}},
		"Workload.Claims": {
			{Workload: &w{Issuer: clusterIssuer, Claims: map[string]string{"project": ""}}},
			{Workload: &w{Issuer: clusterIssuer, Claims: map[string]string{"aud": testkit.Issuer}}},
		},
		"Workload": {
			{Workload: &w{Issuer: gitHub, Claims: map[string]string{"ref": "refs/heads/main"}}},
			{Workload: &w{Issuer: "https://accounts.google.com", Claims: map[string]string{"email_verified": "true"}}},
		},
		"Workload.JWKS":    {{Workload: &w{Issuer: clusterIssuer, Subject: podSubject, JWKS: "{}"}}, {Workload: &w{Issuer: clusterIssuer, Subject: podSubject, JWKS: "{}", JWKSURI: clusterIssuer}}},
		"Workload.JWKSURI": {{Workload: &w{Issuer: clusterIssuer, Subject: podSubject, JWKSURI: "http://cluster.example/keys"}}},
	} {
		for _, c := range unsafe {
			if err := try(c); err == nil || !strings.Contains(err.Error(), "Clients[0]."+field+":") {
				t.Errorf("%+v %+v: got %v, want a mistake in %s", c, c.Workload, err, field)
			}
		}
	}
	for _, c := range []client{
		exchange(testkit.Resource+"/", testkit.Archive), {Secrets: secret, Introspects: []string{testkit.Resource}},
		{Workload: &w{Issuer: gitHub, Claims: map[string]string{"repository_id": "74", "ref": "refs/heads/main"}}},
		{Workload: &w{Subject: "spiffe://example.org/a", JWKSURI: "https://example.org/bundle"}},
		{Workload: &w{Issuer: clusterIssuer, Subject: podSubject}, GrantTypes: []string{clients.JWTBearer}},
	} {
		if err := try(c); err != nil {
			t.Error(err)
		}
		// A store would drop the field, and with it what the host has asked for.
		c.ID = "stored"
		if err := base.ImportClient(t.Context(), c); err == nil || !strings.Contains(err.Error(), "only for Config.Clients") {
			t.Errorf("ImportClient of %+v: %v", c, err)
		}
	}
}
