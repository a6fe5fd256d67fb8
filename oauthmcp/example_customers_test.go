package oauthmcp_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/cimd"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// Each customer has a URL of its own, which only its people can connect.
func ExampleResourceResolver() {
	customers := map[string]string{"acme": "cus_8f3a"} // a name can be reused, and an ID never
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    web.URL,
		Resources: []oauthmcp.Resource{{URL: web.URL + "/t/{customer}/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice", Tenant: "cus_8f3a"}, nil // from your session, and never from SignIn.Tenant
		}),
		ResourceResolver: oauthmcp.ResourceResolverFunc(func(_ context.Context, q oauthmcp.ResourceQuery) (oauthmcp.Resource, error) {
			id, ok := customers[q.Customer]
			if !ok {
				return oauthmcp.Resource{}, oauthmcp.ErrNoResource
			}
			return oauthmcp.Resource{ID: id, Tenant: id}, nil
		}),
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)
	mux.Handle("/t/{customer}/mcp", srv.Protect(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		caller, _ := oauthmcp.FromContext(r.Context())
		fmt.Println(caller.Subject, "of", caller.Tenant)
	})))

	client, err := oauthmcptest.NewBrowser().SignIn(context.Background(), web.URL+"/t/acme/mcp", nil)
	if err != nil {
		panic(err)
	}
	if _, err := client.Get(web.URL + "/t/acme/mcp"); err != nil {
		panic(err)
	}
	// Output: alice of cus_8f3a
}

// Alice has two workspaces, and chooses one on the consent page.
func ExampleWorkspaceResolver() {
	memberships := map[string][]oauthmcp.Workspace{"alice": {
		{ID: "design", Name: "Design", MembershipID: "m-17"},
		{ID: "sales", Name: "Sales", MembershipID: "m-52"},
	}}
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer: web.URL,
		Resources: []oauthmcp.Resource{
			{URL: web.URL + "/mcp", Name: "Notes"},
			{URL: web.URL + "/help/mcp", Name: "Help", DisableWorkspaces: true},
		},
		Store: memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil // from your session
		}),
		WorkspaceResolver: oauthmcp.WorkspaceResolverFunc(func(_ context.Context, q oauthmcp.WorkspaceQuery) ([]oauthmcp.Workspace, error) {
			return memberships[q.Subject], nil
		}),
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)
	mux.Handle("/mcp", srv.Protect(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		caller, _ := oauthmcp.FromContext(r.Context())
		fmt.Println(caller.Subject, "in", caller.Workspace)
	})))

	client, err := oauthmcptest.NewBrowser().SignIn(context.Background(), web.URL+"/mcp", func(consent *oauthmcptest.Page) (*oauthmcptest.Page, error) {
		consent.Fields.Set("workspace", "sales")
		return consent, nil
	})
	if err != nil {
		panic(err)
	}
	if _, err := client.Get(web.URL + "/mcp"); err != nil {
		panic(err)
	}
	// Output: alice in sales
}

// A customer's people sign in at the identity provider that its administrator has supplied.
func ExampleProviderResolver() {
	idp := &oauthmcptest.IdP{}
	idpServer := httptest.NewServer(idp)
	defer idpServer.Close()
	idp.Issuer = idpServer.URL
	idp.SignIn(oauthmcptest.Claims{"sub": "alice"})
	providers := map[string]oauthmcp.TenantProvider{"acme": {
		ID: "acme", Tenant: "acme", Issuer: idp.Issuer, ClientID: "notes", EmailDomains: []string{"acme.example"},
	}}

	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    web.URL,
		Resources: []oauthmcp.Resource{{URL: web.URL + "/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{}, oauthmcp.UseTenantProvider("acme") // as after reading the domain of her email address
		}),
		ProviderResolver: oauthmcp.ProviderResolverFunc(func(_ context.Context, q oauthmcp.ProviderQuery) (oauthmcp.TenantProvider, error) {
			p, ok := providers[cmp.Or(q.ID, q.Tenant)] // here a provider's ID is its tenant's
			if !ok {
				return oauthmcp.TenantProvider{}, oauthmcp.ErrNoProvider
			}
			return p, nil
		}),
		Network: cimd.Network{AllowLoopback: true}, // only for the fake provider
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)
	mux.Handle("/mcp", srv.Protect(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		caller, _ := oauthmcp.FromContext(r.Context())
		fmt.Println(strings.Replace(caller.Subject, idp.Issuer, "ISSUER", 1), "of", caller.Tenant)
	})))

	client, err := oauthmcptest.NewBrowser().SignIn(context.Background(), web.URL+"/mcp", nil)
	if err != nil {
		panic(err)
	}
	if _, err := client.Get(web.URL + "/mcp"); err != nil {
		panic(err)
	}
	// Output: tenant:acme:ISSUER#alice of acme
}
