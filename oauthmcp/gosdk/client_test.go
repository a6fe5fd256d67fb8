package gosdk_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

func TestTheSDKsClientSignsInCallsAndRefreshes(t *testing.T) {
	// An empty method stands for a metadata document.
	for name, method := range map[string]string{"CIMD": "", "DCR": "none", "DCR with a secret": "client_secret_basic"} {
		for mode, opts := range modes {
			t.Run(name+"/"+mode, func(t *testing.T) {
				// The client refreshes a token that has ten seconds left, so it does at every request.
				s := newSite(t, opts, func(c *oauthmcp.Config) { c.AccessTTL = 10 * time.Second })
				cfg := s.byDocument()
				if method != "" {
					cfg = &auth.AuthorizationCodeHandlerConfig{DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{
						Metadata: &oauthex.ClientRegistrationMetadata{
							RedirectURIs: []string{"http://localhost:4000/cb"}, TokenEndpointAuthMethod: method,
							GrantTypes: []string{"authorization_code", "refresh_token"},
						},
					}}
				}
				calls := s.Store.Calls(func() {
					session, alice := s.connect("alice", cfg)
					wantCall(t, session, "whoami", "alice[notes:read]")
					before := len(s.Events(oauthmcp.EventRefreshed))
					wantCall(t, session, "whoami", "alice[notes:read]")
					if after := len(s.Events(oauthmcp.EventRefreshed)); after == before || alice.approvals() != 1 {
						t.Errorf("%d refreshes between two calls, and %d approvals", after-before, alice.approvals())
					}
				})

				id := s.Events(oauthmcp.EventIssued)[0].ClientID
				_, err := s.Store.GetClient(t.Context(), storage.Key{Issuer: s.Issuer(), ID: id})
				wrote := slices.Contains(calls, "AddClient") || slices.Contains(calls, "PutClient")
				if byDocument := method == ""; (id == testkit.DocumentURL) != byDocument || errors.Is(err, storage.ErrNotFound) != byDocument || wrote == byDocument {
					t.Errorf("client %s: written %t, and reading it gives %v", id, wrote, err)
				}
			})
		}
	}
}

func TestTheSDKsClientChecksTheIssuerOfAResponse(t *testing.T) {
	s := newSite(t, nil)
	for _, iss := range []string{"", "https://other.example"} {
		cfg := s.byDocument()
		cfg.AuthorizationCodeFetcher = func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			result, err := (&person{site: s, name: "alice"}).approve(ctx, args)
			if err == nil {
				result.Iss = iss
			}
			return result, err
		}
		handler, err := auth.NewAuthorizationCodeHandler(cfg)
		if err != nil {
			t.Fatal(err)
		}
		_, err = mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).
			Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: s.url, OAuthHandler: handler}, nil)
		if err == nil || !strings.Contains(err.Error(), "iss") || len(s.Events(oauthmcp.EventIssued)) > 0 {
			t.Errorf("with iss %q the client got %v", iss, err)
		}
	}
}

func TestTheSDKsClientStepsUpForAScopeButNotForAPlan(t *testing.T) {
	for mode, opts := range modes {
		t.Run(mode, func(t *testing.T) {
			s := newSite(t, opts)
			session, alice := s.connect("alice", s.byDocument())
			wantCall(t, session, "whoami", "alice[notes:read]")
			wantCall(t, session, "add_note", "alice[notes:read notes:write]")
			wantCall(t, session, "whoami", "alice[notes:read notes:write]")
			if _, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "export"}); err == nil {
				t.Error("export ran without its entitlement")
			}
			if alice.approvals() != 2 {
				t.Errorf("alice was asked for %q", alice.asked)
			}
		})
	}
}

func TestTheSDKsClientSignsInAtItsFirstProtectedCall(t *testing.T) {
	for mode, opts := range modes {
		t.Run(mode, func(t *testing.T) {
			s := newSite(t, opts, lazySignIn)
			session, alice := s.connect("alice", s.byDocument())
			if wantCall(t, session, "search", "[]"); alice.approvals() != 0 {
				t.Error("a public call took a sign-in")
			}
			wantCall(t, session, "add_note", "alice[notes:read notes:write]")
			if wantCall(t, session, "search", "alice[notes:read notes:write]"); alice.approvals() != 1 {
				t.Errorf("alice was asked for %q", alice.asked)
			}
		})
	}
}

func TestFilterToolsListsWhatTheCallerCouldBeAllowed(t *testing.T) {
	for mode, opts := range modes {
		t.Run(mode, func(t *testing.T) {
			s := newSite(t, opts, func(c *oauthmcp.Config) {
				c.Clients = []oauthmcp.Client{{ID: "viewer", RedirectURIs: []string{testkit.RedirectURI}, Scopes: []string{"notes:read"}}}
				c.Entitlements = oauthmcp.EntitlementVerifierFunc(func(_ context.Context, p oauthmcp.Principal) ([]string, error) {
					return map[string][]string{"bob": {"pro"}}[p.Subject], nil
				})
			})
			viewer := &auth.AuthorizationCodeHandlerConfig{PreregisteredClient: &oauthex.ClientCredentials{ClientID: "viewer"}, RedirectURL: testkit.RedirectURI}
			lazy := newSite(t, opts, lazySignIn)
			for _, tc := range []struct {
				site       *site
				client     *auth.AuthorizationCodeHandlerConfig
				user, want string
			}{
				{s, s.byDocument(), "alice", "add_note search whoami"},
				{s, s.byDocument(), "bob", "add_note export search whoami"},
				{s, viewer, "bob", "export search whoami"},
				{lazy, lazy.byDocument(), "", "add_note export search whoami"},
			} {
				session, _ := tc.site.connect(tc.user, tc.client)
				list, err := session.ListTools(t.Context(), nil)
				if err != nil {
					t.Fatal(err)
				}
				var names []string
				for _, tool := range list.Tools {
					names = append(names, tool.Name)
				}
				if strings.Join(names, " ") != tc.want || list.CacheScope != "private" {
					t.Errorf("%q got the %s list %v, want the private %s", tc.user, list.CacheScope, names, tc.want)
				}
			}
		})
	}
}

func TestExtensionsAreDeclaredOnlyWhenOn(t *testing.T) {
	const managed, machines = "io.modelcontextprotocol/enterprise-managed-authorization", "io.modelcontextprotocol/oauth-client-credentials"
	tenants, err := enterprise.Static()
	if err != nil {
		t.Fatal(err)
	}
	for mode, opts := range modes {
		for _, want := range [][]string{nil, {managed}, {machines}, {managed, machines}} {
			s := newSite(t, opts, func(c *oauthmcp.Config) {
				if c.ClientCredentials = slices.Contains(want, machines); slices.Contains(want, managed) {
					c.Enterprise = &enterprise.Config{Tenants: tenants}
				}
			})
			session, _ := s.connect("alice", s.byDocument())
			capabilities := session.InitializeResult().Capabilities
			if got := slices.Sorted(maps.Keys(capabilities.Extensions)); !slices.Equal(got, want) || capabilities.Tools == nil {
				t.Errorf("%s: got %v and the tools %v, want %v", mode, got, capabilities.Tools, want)
			}
		}
	}
}
