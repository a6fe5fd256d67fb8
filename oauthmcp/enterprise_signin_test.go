package oauthmcp_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth/extauth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/gosdk"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
)

func TestGoSDKEnterpriseClient(t *testing.T) {
	w := newWorkplace(t)
	server := mcp.NewServer(&mcp.Implementation{Name: "notes", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "whoami"}, func(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		p, _ := oauthmcp.FromContext(ctx)
		text := strings.Join([]string{p.Subject, p.Tenant, strings.Join(p.Scopes, ","), strings.Join(p.Entitlements, ",")}, " ")
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, nil
	})
	w.Mux.Handle("POST /mcp", w.Protect(gosdk.Handler(w.Server.Server, server, &mcp.StreamableHTTPOptions{Stateless: true})))

	w.acme.SignIn(idpClaims{"sub": "alice", "groups": []string{"engineering"}})
	handler, err := extauth.NewEnterpriseHandler(&extauth.EnterpriseHandlerConfig{
		IdPIssuerURL: acmeIssuer, IdPCredentials: &oauthex.ClientCredentials{ClientID: "agent"},
		MCPAuthServerURL: testkit.Issuer, MCPResourceURI: testkit.Resource, HTTPClient: w.Net.Client(),
		MCPCredentials: &oauthex.ClientCredentials{ClientID: "agent", ClientSecretAuth: &oauthex.ClientSecretAuth{ClientSecret: w.agent.Secret}},
		IDTokenFetcher: func(ctx context.Context) (*oauth2.Token, error) {
			sso := oauth2.Config{
				ClientID: "agent", RedirectURL: testkit.RedirectURI,
				Endpoint: oauth2.Endpoint{AuthURL: acmeIssuer + "/authorize", TokenURL: acmeIssuer + "/token"},
			}
			page, err := w.Browser("").Open(sso.AuthCodeURL("state", oauth2.S256ChallengeOption(testkit.Verifier)))
			if err != nil {
				return nil, err
			}
			return sso.Exchange(context.WithValue(ctx, oauth2.HTTPClient, w.Net.Client()), page.Answer.Get("code"), oauth2.VerifierOption(testkit.Verifier))
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, nil).Connect(t.Context(),
		&mcp.StreamableClientTransport{Endpoint: testkit.Resource, HTTPClient: w.Net.Client(), OAuthHandler: handler, DisableStandaloneSSE: true}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()

	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "whoami"})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := result.Content[0].(*mcp.TextContent).Text, aliceAtAcme+" acme notes:read,notes:write pro"; got != want {
		t.Errorf("whoami = %q, want %q", got, want)
	}
	if extensions := session.InitializeResult().Capabilities.Extensions; extensions["io.modelcontextprotocol/enterprise-managed-authorization"] == nil {
		t.Errorf("the server declared the extensions %v", extensions)
	}
	source, err := handler.TokenSource(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if token, err := source.Token(); err != nil || token.RefreshToken != "" {
		t.Errorf("got a refresh token, or the error %v", err)
	}
}

// An office is a workplace where acme's people also sign in by browser, at their own provider.
type office struct {
	*workplace
	client *testkit.Client
	// signedInAt is when the session at the provider began, and logins counts the forced ones.
	signedInAt time.Time
	logins     int
}

func atOffice(t *testing.T, f func(*testing.T, *office)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := newWorkplace(t, func(c *oauthmcp.Config) {
			provider, err := upstream.OIDC(upstream.OIDCConfig{
				ID: "acme", Issuer: acmeIssuer, ClientID: "notes-at-acme", ClientSecret: "secret", HTTPClient: &http.Client{Transport: c.Network.Transport},
			})
			if err != nil {
				t.Fatal(err)
			}
			c.Authenticator, c.Providers = nil, []oauthmcp.Provider{provider}
		})
		f(t, &office{workplace: w, client: w.Client(), signedInAt: time.Now()})
	})
}

// authorize has alice approve a request for both scopes.
func (o *office) authorize(group string) (code string, answer *testkit.Response) {
	o.T.Helper()
	o.Net.Serve("idp.acme.example", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("max_age") == "0" {
			o.signedInAt = time.Now()
			o.logins++
		}
		o.acme.SignIn(idpClaims{"sub": "alice", "email": "alice@example.com", "groups": []string{group}, "auth_time": o.signedInAt.Unix()})
		o.acme.ServeHTTP(w, r)
	}))
	page := o.Submit(o.client.Authorize("", "scope", "notes:read notes:write"), "decision", "allow")
	return page.Answer.Get("code"), o.Seen(page)
}

func (o *office) signIn(group string) *testkit.Response {
	o.T.Helper()
	code, answer := o.authorize(group)
	if code == "" {
		o.T.Fatalf("no code: %d %s", answer.Status, answer.ErrorID())
	}
	return o.client.Redeem(code).OK()
}

func TestEmployeeIsTheSameByBrowserAndByAssertion(t *testing.T) {
	atOffice(t, func(t *testing.T, o *office) {
		tokens := o.signIn("engineering")
		byBrowser, byAssertion := o.Call(tokens.AccessToken).Principal(), o.Call(o.token("alice")).Principal()
		if byBrowser.Subject != byAssertion.Subject || byBrowser.Tenant != "acme" || tokens.ExpiresIn != 900 {
			t.Errorf("by browser %+v for %d s, by assertion %+v", byBrowser, tokens.ExpiresIn, byAssertion)
		}
		o.wantAccess(tokens.AccessToken, engineerScopes, engineerEntitlements)
		o.wantAccess(o.signIn("support").AccessToken, supportScopes, nil)
		if code, answer := o.authorize("sales"); code != "" || answer.ErrorID() != "no_matching_rule" {
			t.Errorf("a group without a rule got %d %q", answer.Status, answer.ErrorID())
		}

		o.edit("acme", func(t *enterprise.Tenant) { t.Contract.ManagedAuthorization = false })
		o.client.Refresh(tokens.RefreshToken).Fails(400, "no_contract")
		if code, answer := o.authorize("engineering"); code != "" || answer.ErrorID() != "no_contract" {
			t.Errorf("a tenant without a contract got %d %q", answer.Status, answer.ErrorID())
		}
		o.edit("acme", func(t *enterprise.Tenant) { t.Contract.ManagedAuthorization, t.Access[0].Scopes = true, supportScopes })
		if r := o.client.Refresh(tokens.RefreshToken).OK(); r.Scope != "notes:read" {
			t.Errorf("after the rule changed, a refresh got %q", r.Scope)
		}
	})
}

func TestEmployeesBrowserGrantLastsTwelveHours(t *testing.T) {
	atOffice(t, func(t *testing.T, o *office) {
		tokens := o.signIn("engineering")
		time.Sleep(12*time.Hour - time.Minute)
		if tokens = o.client.Refresh(tokens.RefreshToken).OK(); tokens.ExpiresIn != 60 {
			t.Errorf("expires_in %d, want the minute that is left", tokens.ExpiresIn)
		}
		time.Sleep(time.Minute)
		o.Call(tokens.AccessToken).Fails(401, "invalid_token")
		o.client.Refresh(tokens.RefreshToken).Fails(400, "invalid_refresh_token")
	})
}

func TestCentralRevocationEndsAnEmployeesBrowserGrant(t *testing.T) {
	for name, revoke := range revocationDoors {
		t.Run(name, func(t *testing.T) {
			atOffice(t, func(t *testing.T, o *office) {
				tokens := o.signIn("engineering")
				o.Call(tokens.AccessToken).OK()
				pending, _ := o.authorize("engineering")
				if time.Sleep(time.Second); o.logins != 0 || !revoke(o.workplace) {
					t.Fatalf("%d forced sign-ins before it, or the revocation failed", o.logins)
				}
				o.Call(tokens.AccessToken).Fails(401, "invalid_token")
				o.client.Refresh(tokens.RefreshToken).Fails(400, "invalid_refresh_token")
				o.client.Redeem(pending).Fails(400, "invalid_code")

				time.Sleep(time.Second)
				o.Call(o.signIn("engineering").AccessToken).OK()
				if o.logins != 1 {
					t.Errorf("the older sign-in was asked for again %d times, want 1", o.logins)
				}
			})
		})
	}
}
