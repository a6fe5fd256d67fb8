package faults

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

// A clientKind makes a client in a world.
type clientKind func(*world) *testkit.Client

func withDocument(w *world) *testkit.Client { return w.Client() }
func registered(w *world) *testkit.Client   { return w.Register("") }
func firstParty(w *world) *testkit.Client   { return w.client("own") }

func TestRegistration(t *testing.T) {
	register := func(method string) func(*world) attempt {
		return func(w *world) attempt {
			body := `{"redirect_uris":["` + testkit.RedirectURI + `"],"token_endpoint_auth_method":"` + method + `"}`
			return attempt{
				send: func() result { return w.answered(w.TryRegister(body)) },
				check: func(r result) {
					reg := testkit.Decode[struct {
						ID     string `json:"client_id"`
						Secret string `json:"client_secret"`
					}](r.Response)
					c := &testkit.Client{Server: w.Server, ID: reg.ID, Secret: reg.Secret, RedirectURI: testkit.RedirectURI}
					w.works(c, c.SignIn("alice"))
				},
			}
		}
	}
	sweep(t, flow{name: "public", prepare: register("none")}, flow{name: "confidential", prepare: register("client_secret_post")})
}

// redeems checks that a page ends in a code that gives alice access.
func (w *world) redeems(c *testkit.Client) func(result) {
	return func(r result) { w.works(c, c.Redeem(r.page.Answer.Get("code"))) }
}

func (w *world) opening(b *oauthmcptest.Browser, address string) func() result {
	return func() result { return w.shown(b, w.Open(b, address)) }
}

func (w *world) pressing(b *oauthmcptest.Browser, page *oauthmcptest.Page, name, value string) func() result {
	return func() result { return w.shown(b, w.Submit(page, name, value)) }
}

func TestAuthorization(t *testing.T) {
	ask := func(kind clientKind) func(*world) attempt {
		return func(w *world) attempt {
			c, b := kind(w), w.Browser("alice")
			return attempt{send: w.opening(b, c.AuthorizeURL()), check: func(r result) {
				w.redeems(c)(w.pressing(b, r.page, "decision", "allow")())
			}}
		}
	}
	allow := func(kind clientKind) func(*world) attempt {
		return func(w *world) attempt {
			c, b := kind(w), w.Browser("alice")
			return attempt{send: w.pressing(b, w.Open(b, c.AuthorizeURL()), "decision", "allow"), check: w.redeems(c)}
		}
	}
	approval := flow{name: "approval with a document", prepare: allow(withDocument)}
	skipped := flow{name: "first party", prepare: func(w *world) attempt {
		return attempt{send: w.opening(w.Browser("alice"), firstParty(w).AuthorizeURL()), check: w.redeems(firstParty(w))}
	}}
	sweep(t,
		flow{name: "consent page with a document", survives: []string{"ListGrants"}, prepare: ask(withDocument)},
		flow{name: "consent page when registered", survives: []string{"ListGrants"}, prepare: ask(registered)},
		approval,
		approval.denied("VerifyEntitlement", "not_entitled"),
		approval.denied("AllowClient", "client_refused"),
		flow{name: "approval when registered", prepare: allow(registered)},
		skipped,
		skipped.denied("Authenticate", "sign_in_refused"),
		flow{name: "remembered consent", survives: []string{"ListGrants"}, prepare: func(w *world) attempt {
			c := w.Client()
			c.SignIn("alice")
			return attempt{send: w.opening(w.Browser("alice"), c.AuthorizeURL()), check: func(r result) {
				if r.survived == "ListGrants" { // without the earlier grants, the person is asked
					r.page = w.Submit(r.page, "decision", "allow")
				}
				w.redeems(c)(r)
			}}
		}},
	)
}

// callback submits a page, and stops the browser on its way back from the provider.
func (w *world) callback(b *oauthmcptest.Browser, page *oauthmcptest.Page, name, value string) (address string) {
	follow := b.Client.CheckRedirect
	defer func() { b.Client.CheckRedirect = follow }()
	b.Client.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
		if strings.Contains(next.URL.Path, "/callback/") {
			return http.ErrUseLastResponse
		}
		return nil
	}
	return w.Submit(page, name, value).Header.Get("Location")
}

func TestUpstreamSignIn(t *testing.T) {
	comeBack := func(kind clientKind) func(*world) attempt {
		return func(w *world) attempt {
			c, b := kind(w), w.Browser("")
			return attempt{
				send:      w.opening(b, w.callback(b, w.Open(b, c.AuthorizeURL()), "decision", "allow")),
				check:     w.redeems(c),
				startOver: func() { w.works(c, c.SignIn("")) },
			}
		}
	}
	refused := flow{name: "callback", prepare: comeBack(registered)}.denied("LinkAccount", "sign_in_refused")
	refused.exceptions = []exception{lostProviderCode}
	sweep(t,
		flow{name: "from consent to code", exceptions: []exception{lostProviderCode}, prepare: func(w *world) attempt {
			c, b := registered(w), w.Browser("")
			return attempt{
				send:      w.pressing(b, w.Open(b, c.AuthorizeURL()), "decision", "allow"),
				check:     w.redeems(c),
				startOver: func() { w.works(c, c.SignIn("")) },
			}
		}},
		flow{name: "callback at another replica", prepare: comeBack(withDocument), exceptions: []exception{lostProviderCode, documentAfterCallback}},
		refused,
	)
}

func TestUpstreamTokenRefresh(t *testing.T) {
	sweep(t, flow{
		name: "expired token", exceptions: []exception{lostProviderRefresh},
		prepare: func(w *world) attempt {
			c := w.Client()
			w.acme.TokenLife = time.Minute
			caller := w.Call(c.SignIn("").AccessToken).Principal()
			time.Sleep(time.Minute)
			use := func() result {
				token, err := w.UpstreamToken(oauthmcp.NewContext(w.T.Context(), caller), "acme")
				if err == nil {
					w.Do(http.MethodGet, w.acme.Issuer+"/userinfo", "", "Authorization", "Bearer "+token.AccessToken).OK()
				}
				return returned(err)
			}
			return attempt{send: use, startOver: func() { w.works(c, c.SignIn("")) }, check: func(result) {
				time.Sleep(time.Minute)
				if use().answer != yes {
					w.T.Error("the provider's new refresh token was not kept")
				}
			}}
		},
	})
}

func TestConnections(t *testing.T) {
	lists := func(w *world) func(result) {
		return func(r result) {
			if !strings.Contains(r.Body, `value="app-`) {
				w.T.Errorf("the page lists no connection: %s", r.page.Text())
			}
		}
	}
	disconnect := func(which func(w *world, token string) string) func(*world) attempt {
		return func(w *world) attempt {
			tokens, other, b := w.signIn("alice"), w.signIn("bob"), w.Browser("alice")
			page := w.Open(b, w.Endpoint("connections"))
			return attempt{send: w.pressing(b, page, "disconnect", which(w, tokens.AccessToken)), check: w.ended(other, tokens)}
		}
	}
	sweep(t,
		flow{name: "list", prepare: func(w *world) attempt {
			w.signIn("alice")
			return attempt{send: w.opening(w.Browser("alice"), w.Endpoint("connections")), check: lists(w)}
		}},
		flow{name: "upstream sign-in", exceptions: []exception{lostProviderCode}, prepare: func(w *world) attempt {
			w.signIn("alice")
			b := w.Browser("")
			signIn := w.pressing(b, w.Open(b, w.Endpoint("connections")), "provider", "acme")
			return attempt{send: signIn, check: lists(w), startOver: func() { lists(w)(signIn()) }}
		}},
		flow{name: "disconnect one", prepare: disconnect(func(w *world, token string) string { return w.Call(token).Principal().GrantID })},
		flow{name: "disconnect an application", prepare: disconnect(func(w *world, _ string) string {
			list, err := w.ListConnections(w.T.Context(), oauthmcp.Selector{Subject: "alice"}, "")
			if err != nil {
				w.T.Fatal(err)
			}
			return list.Applications[0].ID
		})},
		flow{name: "disconnect all", prepare: disconnect(func(*world, string) string { return "all" })},
	)
}
