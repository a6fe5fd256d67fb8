package oauthmcp_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/issuer"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

type contractSwitches struct{ CIMD, DCR, Enterprise, Machines, Browser bool }

func TestAllThatTheServerSaysAgreesWithWhatItDoes(t *testing.T) {
	for bits := range 32 {
		on := contractSwitches{bits&1 != 0, bits&2 != 0, bits&4 != 0, bits&8 != 0, bits&16 != 0}
		if on.Enterprise || on.Machines || on.Browser {
			t.Run(fmt.Sprintf("%+v", on), on.check)
		}
	}
}

const (
	contractProvider = "https://idp.acme.example"
	contractGrant    = "urn:ietf:params:oauth:grant-type:jwt-bearer"
)

func (on contractSwitches) server(t *testing.T) *testkit.Server {
	tenants, err := enterprise.Static(enterprise.Tenant{
		ID: "acme", Contract: enterprise.Contract{ManagedAuthorization: true},
		IdentityProviders: []enterprise.IdentityProvider{{Issuer: contractProvider, AllowPublicClients: true}},
		Access:            []enterprise.Rule{{Everyone: true, Scopes: []string{"notes:read"}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return testkit.New(t, func(c *oauthmcp.Config) {
		c.DisableCIMD, c.ClientCredentials = !on.CIMD, on.Machines
		if !on.DCR {
			c.Registration = oauthmcp.RegistrationOff
		}
		own := oauthmcp.Client{ID: "own", Name: "Jotter", Secrets: []string{"secret"}, RedirectURIs: []string{testkit.RedirectURI}}
		if on.Browser {
			own.GrantTypes = []string{"authorization_code", "refresh_token"}
		} else {
			c.Authenticator = nil
		}
		if on.Enterprise {
			c.Enterprise, own.GrantTypes = &enterprise.Config{Tenants: tenants}, append(own.GrantTypes, contractGrant)
			c.Resources = append(c.Resources, oauthmcp.Resource{URL: testkit.Issuer + "/acme", Name: "Acme", Tenant: "acme"})
		}
		if on.Machines {
			own.GrantTypes = append(own.GrantTypes, "client_credentials")
		}
		c.Clients = []oauthmcp.Client{own}
	})
}

func (on contractSwitches) check(t *testing.T) {
	s := on.server(t)
	idp := s.NewIdP(contractProvider)
	m := testkit.Decode[issuer.Metadata](s.Do("GET", testkit.Issuer+serverWellKnown, "").OK())
	guide, _, _ := strings.Cut(s.Do("GET", m.ServiceDocumentation, "").OK().Body, "## Errors")
	agree := func(feature string, want bool, got ...bool) {
		t.Helper()
		if slices.Contains(got, !want) {
			t.Errorf("%s: want all %v, got %v", feature, want, got)
		}
	}
	says := func(text string) bool { return strings.Contains(guide, text) }
	grants := func(name string) bool { return slices.Contains(m.GrantTypesSupported, name) }
	declares := func(name string) bool { return slices.Contains(s.Extensions(), "io.modelcontextprotocol/"+name) }
	byAssertion := func(c *testkit.Client) bool {
		jag := idp.Sign("oauth-id-jag+jwt", oauthmcptest.Claims{"sub": "erin", "aud": testkit.Issuer, "client_id": c.ID})
		return c.Post("token", "grant_type", contractGrant, "assertion", jag, "resource", testkit.Resource).Status == 200
	}
	byBrowser := func(c *testkit.Client, label string) bool {
		page := c.Authorize("alice")
		if page.Status != 200 {
			return false
		}
		signInAndUse(c)
		connections := s.Open(s.Browser("alice"), s.Endpoint("connections"))
		for _, text := range []string{label, "Jotter", "Notes", "Read your notes"} {
			agree(text+" on the pages", true, strings.Contains(page.Text(), text), strings.Contains(connections.Text(), text))
		}
		return true
	}

	const allGrants = `"grant_types":["authorization_code","refresh_token","client_credentials","` + contractGrant + `"]`
	document := publishing(s, servingText(200, documentWith(","+allGrants)))
	agree("CIMD by browser", on.CIMD && on.Browser, byBrowser(document, "Published by app.example"))
	agree("CIMD by assertion", on.CIMD && on.Enterprise, byAssertion(document))
	forPeople := on.Browser || on.Enterprise
	agree("CIMD", on.CIMD && forPeople, m.ClientIDMetadataDocumentSupported, says("Metadata Document"))
	agree("people", forPeople, says("If you are a person"))

	registration := publicRegistration(`"client_name":"Jotter",` + allGrants)
	registers := s.TryRegister(registration).Status == 201
	agree("DCR", on.DCR && forPeople, registers, m.RegistrationEndpoint == s.Endpoint("register"), says(s.Endpoint("register")))
	if registers {
		agree("DCR by browser", on.Browser, byBrowser(s.Register(registration), "self-declared"))
		agree("DCR by assertion", on.Enterprise, byAssertion(s.Register(registration)))
	}

	own := &testkit.Client{Server: s, ID: "own", Secret: "secret", RedirectURI: testkit.RedirectURI}
	agree("browser", on.Browser, byBrowser(own, "Registered with"), grants("authorization_code"), grants("refresh_token"), says("authorization_code"),
		says(s.Endpoint("connections")), s.Do("GET", s.Endpoint("connections"), "").Status != 404)
	agree("enterprise", on.Enterprise, byAssertion(own), grants(contractGrant), says(contractGrant), declares("enterprise-managed-authorization"),
		len(m.AuthorizationGrantProfilesSupported) > 0, m.GlobalTokenRevocationEndpoint != "", s.Do("POST", s.Endpoint("global-revocation"), "").Status != 404)
	agree("machines", on.Machines, asMachine(own, "resource", testkit.Resource).Status == 200, grants("client_credentials"), says("client_credentials"), declares("oauth-client-credentials"))
	agree("a tenant's resource", on.Enterprise, s.Do("GET", testkit.Issuer+resourceWellKnown+"/acme", "").Status == 200)
	agree("a tenant's name in the guide", false, says("acme"), says("Acme"))

	card := testkit.Decode[struct {
		Name, Title, Version, Description, WebsiteURL string
		Remotes                                       []struct{ Type, URL string }
	}](s.Do("GET", testkit.Resource+"/server-card", "").OK())
	agree("the card", true, card.Name == "com.example.mcp/mcp", card.Title == "Notes", card.Version != "", card.Description != "",
		card.WebsiteURL == m.ServiceDocumentation, fmt.Sprint(card.Remotes) == "[{streamable-http "+testkit.Resource+"}]")
	agree("scopes and endpoints", true, slices.Equal(m.ScopesSupported, []string{"notes:read", "notes:write"}), says("`notes:read` (default)"),
		says("`notes:write`: Add notes"), says(m.TokenEndpoint), says(m.RevocationEndpoint))
	for _, address := range regexp.MustCompile(`https://[^\s`+"`"+`]+`).FindAllString(guide, -1) {
		agree(address, true, s.Do("GET", address, "").Status != 404)
	}
}

func TestTheGuideNamesTheRedirectRules(t *testing.T) {
	plain := contractSwitches{Enterprise: true, Browser: true}.server(t)
	s := plain.Another(func(c *oauthmcp.Config) {
		c.RedirectSchemes, c.RedirectAllowlist = []string{"editor"}, []string{testkit.RedirectURI}
	})
	guide, usual := s.Do("GET", testkit.Issuer+"/auth.md", "").Body, plain.Do("GET", testkit.Issuer+"/auth.md", "").Body
	for _, text := range []string{"`editor`", "allowlist"} {
		if !strings.Contains(guide, text) || strings.Contains(usual, text) {
			t.Errorf("%s should be named only where it applies", text)
		}
	}
}

func TestTheErrorsEndpointIsTheCatalog(t *testing.T) {
	s := testkit.New(t)
	list := testkit.Decode[struct {
		Errors []struct {
			ID, Error, Message string
			Status             int
			Retryable          bool
		}
	}](s.Do("GET", s.Endpoint("errors"), "", "Accept", "application/json").OK()).Errors
	page, guide := s.Open(s.Browser(""), s.Endpoint("errors")), s.Do("GET", testkit.Issuer+"/auth.md", "").Body
	text := page.Text()
	if len(list) != len(catalog.All()) {
		t.Fatalf("%d entries, want %d", len(list), len(catalog.All()))
	}
	for i, e := range catalog.All() {
		if got := list[i]; got.ID != e.ID || got.Error != e.Code || got.Message != e.Message || got.Status != e.Status || got.Retryable != (e.RetryAfter > 0) {
			t.Errorf("got %+v, want %+v", got, *e)
		}
		if !strings.Contains(page.Body, `id="`+e.ID+`"`) || !strings.Contains(text, e.Message) || !strings.Contains(guide, e.ID) {
			t.Errorf("%s is missing from the page or from auth.md", e.ID)
		}
	}
}
