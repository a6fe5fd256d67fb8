package faults

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

const customerURL = testkit.Issuer + "/t/acme/mcp"

// addCustomers gives the tenant acme a URL, workspaces and a provider of its own, by resolvers.
func (w *world) addCustomers(workspaces ...string) {
	*w.Server = *w.Another(func(c *oauthmcp.Config) {
		template := c.Resources[0]
		template.URL = testkit.Issuer + "/t/{customer}/mcp"
		c.Resources = append(c.Resources, template)
		c.ResourceResolver = oauthmcp.ResourceResolverFunc(func(context.Context, oauthmcp.ResourceQuery) (oauthmcp.Resource, error) {
			return oauthmcp.Resource{ID: "1", Tenant: "acme"}, w.ask("ResolveResource")
		})
		c.WorkspaceResolver = oauthmcp.WorkspaceResolverFunc(func(context.Context, oauthmcp.WorkspaceQuery) (found []oauthmcp.Workspace, _ error) {
			for _, id := range workspaces {
				found = append(found, oauthmcp.Workspace{ID: id, Tenant: "acme"})
			}
			return found, w.ask("ResolveWorkspaces")
		})
		c.ProviderResolver = oauthmcp.ProviderResolverFunc(func(context.Context, oauthmcp.ProviderQuery) (oauthmcp.TenantProvider, error) {
			return oauthmcp.TenantProvider{ID: "acme", Tenant: "acme", Issuer: w.acme.Issuer, ClientID: ourID}, w.ask("ResolveProvider")
		})
		login := c.Authenticator
		c.Authenticator = oauthmcp.AuthenticatorFunc(func(rw http.ResponseWriter, r *http.Request, in oauthmcp.SignIn) (oauthmcp.User, error) {
			if len(r.CookiesNamed("user")) == 0 {
				return oauthmcp.User{}, oauthmcp.UseProvider("")
			}
			return login.Authenticate(rw, r, in)
		})
	})
}

func (w *world) callCustomer(token string) *testkit.Response {
	return w.Do(http.MethodPost, customerURL, "", "Authorization", "Bearer "+token)
}

// inSales checks that tokens are alice's, in that workspace.
func (w *world) inSales(tokens *testkit.Response) {
	if p := w.callCustomer(tokens.OK().AccessToken).Principal(); p.Subject != "alice" || p.Workspace != "sales" {
		w.T.Errorf("the token is for %q in %q", p.Subject, p.Workspace)
	}
}

func TestCustomers(t *testing.T) {
	// Without a user the sign-in is at acme's own provider.
	signedIn := func(w *world) (*testkit.Client, *testkit.Response) {
		w.addCustomers("sales")
		c := firstParty(w)
		return c, c.SignIn("", "resource", customerURL)
	}
	redeems := func(w *world) func(result) {
		return func(r result) { w.inSales(firstParty(w).Redeem(r.page.Answer.Get("code"))) }
	}
	choose := func(user string) func(*world) attempt {
		return func(w *world) attempt {
			w.addCustomers("sales", "support")
			b := w.Browser(user)
			page := w.Open(b, firstParty(w).AuthorizeURL("resource", customerURL))
			if user == "" {
				page = w.Submit(page, "decision", "allow")
			}
			page.Fields.Set("workspace", "sales")
			return attempt{send: w.pressing(b, page, "decision", "allow"), check: redeems(w)}
		}
	}
	choice := flow{name: "choice of a workspace", prepare: choose("alice")}
	call := flow{name: "call", prepare: func(w *world) attempt {
		_, tokens := signedIn(w)
		return w.withEffects(func() *testkit.Response { return w.callCustomer(tokens.AccessToken) }, func(result) { w.inSales(tokens) })
	}}
	// The leaver's grant has ended by the time that their others are looked for.
	leaver := call.denied("ResolveWorkspaces", "invalid_token")
	leaver.survives = []string{"ListGrants"}
	sweep(t,
		choice,
		choice.denied("ResolveWorkspaces", "workspace_refused"),
		// The callback has used the state up, which reading it back shows.
		flow{name: "choice after the callback", survives: []string{"ConsumeCode"}, prepare: choose("")},
		flow{name: "from the authorization request to the consent page", prepare: func(w *world) attempt {
			w.addCustomers("sales")
			b := w.Browser("")
			return attempt{send: w.opening(b, firstParty(w).AuthorizeURL("resource", customerURL)), check: func(r result) {
				redeems(w)(w.pressing(b, r.page, "decision", "allow")())
			}}
		}},
		flow{name: "through the customer's provider", exceptions: []exception{lostProviderCode}, prepare: func(w *world) attempt {
			w.addCustomers("sales")
			c, b := firstParty(w), w.Browser("")
			return attempt{
				send:      w.pressing(b, w.Open(b, c.AuthorizeURL("resource", customerURL)), "decision", "allow"),
				check:     redeems(w),
				startOver: func() { w.inSales(c.SignIn("", "resource", customerURL)) },
			}
		}},
		call,
		leaver,
		flow{name: "refresh", prepare: func(w *world) attempt {
			c, tokens := signedIn(w)
			return w.withEffects(func() *testkit.Response { return c.Refresh(tokens.RefreshToken) }, func(r result) { w.inSales(r.Response) })
		}},
		flow{name: "an older grant takes the only workspace", prepare: func(w *world) attempt {
			tokens := w.signIn("alice")
			w.addCustomers("sales")
			return w.withEffects(func() *testkit.Response { return w.Call(tokens.AccessToken) }, func(r result) {
				if r.Principal().Workspace != "sales" {
					w.T.Errorf("the caller is %s", r.Body)
				}
			})
		}},
		flow{name: "connections", survivesFrom: "ResolveResource", prepare: func(w *world) attempt {
			signedIn(w)
			b, address := w.Browser(""), w.Endpoint("connections")+"?tenant=acme"
			w.Submit(w.Open(b, address), "provider", "sso/acme")
			return attempt{send: w.opening(b, address), check: func(r result) {
				if !strings.Contains(r.page.Text(), "sales") {
					w.T.Errorf("the page lists no workspace: %s", r.page.Text())
				}
			}}
		}},
	)
}
