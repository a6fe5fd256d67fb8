package oauthmcp_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/cimd"
	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// Someone without a session goes to the host's login, which sends them back.
func ExampleAuthenticator() {
	sessions := map[string]string{"a-random-id": "alice"}
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    web.URL,
		Resources: []oauthmcp.Resource{{URL: web.URL + "/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(w http.ResponseWriter, r *http.Request, in oauthmcp.SignIn) (oauthmcp.User, error) {
			if cookie, err := r.Cookie("session"); err == nil && sessions[cookie.Value] != "" && !in.Fresh {
				return oauthmcp.User{Subject: sessions[cookie.Value]}, nil // with SignedInAt, if you know it
			}
			http.Redirect(w, r, "/login?next="+url.QueryEscape(in.ReturnTo), http.StatusSeeOther)
			return oauthmcp.User{}, oauthmcp.ErrSignInStarted
		}),
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)
	mux.Handle("/mcp", srv.Protect(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		caller, _ := oauthmcp.FromContext(r.Context())
		fmt.Println("Hello,", caller.Subject)
	})))
	mux.HandleFunc("/login", func(w http.ResponseWriter, r *http.Request) {
		fmt.Println("the login checks her password")
		http.SetCookie(w, &http.Cookie{Name: "session", Value: "a-random-id", HttpOnly: true}) // and Secure, on HTTPS
		next := r.FormValue("next")
		if !strings.HasPrefix(next, srv.Issuer()+"/") {
			next = "/"
		}
		http.Redirect(w, r, next, http.StatusSeeOther)
	})

	client, err := oauthmcptest.NewBrowser().SignIn(context.Background(), web.URL+"/mcp", nil)
	if err != nil {
		panic(err)
	}
	if _, err := client.Get(web.URL + "/mcp"); err != nil {
		panic(err)
	}
	// Output:
	// the login checks her password
	// Hello, alice
}

// People sign in at a provider, and only those who have an account with the host come in.
func ExampleAccountLinker() {
	idp := &oauthmcptest.IdP{}
	idpServer := httptest.NewServer(idp)
	defer idpServer.Close()
	idp.Issuer = idpServer.URL
	idp.SignIn(oauthmcptest.Claims{"sub": "248289761001"})
	sso, err := upstream.OIDC(upstream.OIDCConfig{ID: "sso", Issuer: idp.Issuer, ClientID: "notes"})
	if err != nil {
		panic(err)
	}
	type person struct{ tenant, issuer, subject string }
	accounts := map[person]string{{"", idp.Issuer, "248289761001"}: "alice"}

	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    web.URL,
		Resources: []oauthmcp.Resource{{URL: web.URL + "/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Providers: []oauthmcp.Provider{sso},
		Accounts: oauthmcp.AccountLinkerFunc(func(_ context.Context, u oauthmcp.ExternalUser) (oauthmcp.User, error) {
			account, ok := accounts[person{u.Tenant, u.Issuer, u.Subject}]
			if !ok {
				return oauthmcp.User{}, &oauthmcp.DeniedError{Reason: "Open an account first."}
			}
			return oauthmcp.User{Subject: account}, nil
		}),
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)
	mux.Handle("/mcp", srv.Protect(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		caller, _ := oauthmcp.FromContext(r.Context())
		fmt.Println("Hello,", caller.Subject)
	})))

	client, err := oauthmcptest.NewBrowser().SignIn(context.Background(), web.URL+"/mcp", nil)
	if err != nil {
		panic(err)
	}
	if _, err := client.Get(web.URL + "/mcp"); err != nil {
		panic(err)
	}
	// Output: Hello, alice
}

// A company's identity provider vouches for its employee by an ID-JAG, so she sees no page.
func ExampleConfig_enterprise() {
	idp := &oauthmcptest.IdP{}
	idpServer := httptest.NewServer(idp)
	defer idpServer.Close()
	idp.Issuer = idpServer.URL
	tenants, err := enterprise.Static(enterprise.Tenant{
		ID:                "acme",
		Contract:          enterprise.Contract{ManagedAuthorization: true},
		IdentityProviders: []enterprise.IdentityProvider{{Issuer: idp.Issuer}},
		Access:            []enterprise.Rule{{Group: "Editors", Entitlements: []string{"pro"}}},
		AccessTTL:         time.Hour,
	})
	if err != nil {
		panic(err)
	}

	const jwtBearer, secret = "urn:ietf:params:oauth:grant-type:jwt-bearer", "read this from your secret store"
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:     web.URL,
		Resources:  []oauthmcp.Resource{{URL: web.URL + "/mcp", Name: "Notes"}},
		Store:      memory.New(),
		Enterprise: &enterprise.Config{Tenants: tenants},
		Network:    cimd.Network{AllowLoopback: true}, // only for the fake provider
		Clients:    []oauthmcp.Client{{ID: "assistant", Secrets: []string{secret}, GrantTypes: []string{jwtBearer}}},
		Audit:      func(_ context.Context, e oauthmcp.Event) { fmt.Println(e.Type, "to", e.Email, "of", e.Tenant) },
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)

	idJAG := idp.Sign("oauth-id-jag+jwt", oauthmcptest.Claims{
		"sub": "00u1", "email": "alice@acme.example", "groups": []string{"Editors"}, "aud": srv.Issuer(), "client_id": "assistant",
	})
	resp, err := http.PostForm(web.URL+"/oauth/token", url.Values{
		"grant_type": {jwtBearer}, "assertion": {idJAG}, "client_id": {"assistant"}, "client_secret": {secret},
	})
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	// Output: issued to alice@acme.example of acme
}

// The host's own command-line program may use the device flow, and no other client.
func ExampleDeviceFlow() {
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    web.URL,
		Resources: []oauthmcp.Resource{{URL: web.URL + "/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil // from your session
		}),
		DeviceFlow: &oauthmcp.DeviceFlow{},
		Clients:    []oauthmcp.Client{{ID: "cli", Name: "Notes CLI", GrantTypes: []string{oauthmcp.GrantTypeDeviceCode, "refresh_token"}}},
		Audit:      func(_ context.Context, e oauthmcp.Event) { fmt.Println(e.Type, e.ClientID) },
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)

	// The program asks for a code. It then shows the code and the URI, and polls with DeviceAccessToken.
	cli := oauth2.Config{ClientID: "cli", Endpoint: oauth2.Endpoint{DeviceAuthURL: web.URL + "/oauth/device-authorization"}}
	device, err := cli.DeviceAuth(context.Background())
	if err != nil {
		panic(err)
	}

	// The person types the code, and allows.
	page, err := oauthmcptest.NewBrowser().Open(device.VerificationURI)
	if err != nil {
		panic(err)
	}
	page.Fields.Set("user_code", device.UserCode)
	if page, err = page.Submit("", ""); err != nil {
		panic(err)
	}
	if _, err = page.Submit("decision", "allow"); err != nil {
		panic(err)
	}
	// Output:
	// device_requested cli
	// approved cli
}

// A client that asks for "openid email" learns the address that the host's login reports.
func ExampleOpenID() {
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    web.URL,
		Resources: []oauthmcp.Resource{{URL: web.URL + "/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "u1", Email: "alice@example.com", EmailVerified: true}, nil // from your session
		}),
		OpenID:  &oauthmcp.OpenID{},
		Clients: []oauthmcp.Client{{ID: "app", RedirectURIs: []string{"https://app.example/callback"}}},
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)

	ctx, verifier := context.Background(), oauth2.GenerateVerifier()
	app := oauth2.Config{
		ClientID: "app", RedirectURL: "https://app.example/callback", Scopes: []string{"openid", "email"},
		Endpoint: oauth2.Endpoint{AuthURL: web.URL + "/oauth/authorize", TokenURL: web.URL + "/oauth/token", AuthStyle: oauth2.AuthStyleInParams},
	}
	page, err := oauthmcptest.NewBrowser().Open(app.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier)))
	if err != nil {
		panic(err)
	}
	if page, err = page.Submit("decision", "allow"); err != nil {
		panic(err)
	}
	token, err := app.Exchange(ctx, page.Answer.Get("code"), oauth2.VerifierOption(verifier)) // with an id_token
	if err != nil {
		panic(err)
	}
	resp, err := app.Client(ctx, token).Get(web.URL + "/oauth/userinfo")
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	var person struct{ Email string }
	err = json.NewDecoder(resp.Body).Decode(&person)
	fmt.Println(person.Email, err)
	// Output: alice@example.com <nil>
}

// Some clients accept only RS256. The signer may be a key in a KMS.
func ExampleOpenID_signer() {
	key, err := rsa.GenerateKey(rand.Reader, 2048) // every replica needs the same
	if err != nil {
		panic(err)
	}
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    "https://mcp.example.com",
		Resources: []oauthmcp.Resource{{URL: "https://mcp.example.com/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil // from your session
		}),
		OpenID: &oauthmcp.OpenID{Signer: key},
	})
	if err != nil {
		panic(err)
	}

	w := httptest.NewRecorder()
	srv.JWKSHandler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	var set struct{ Keys []struct{ Alg string } }
	if err := json.NewDecoder(w.Body).Decode(&set); err != nil {
		panic(err)
	}
	fmt.Println(set.Keys)
	// Output: [{RS256}]
}
