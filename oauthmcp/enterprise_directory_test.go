package oauthmcp_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/enterprise/scim"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// A provisioned workplace is one where acme has a directory, with alice and bob in support.
type provisioned struct {
	*workplace
	// alice, engineering and support are SCIM ids.
	alice, engineering, support string
	// afterLookup runs whenever the server has read someone's groups, and can make that fail.
	afterLookup func() error
}

type watchedDirectory struct {
	storage.Directory
	p *provisioned
}

func (d watchedDirectory) ListGroupsOf(ctx context.Context, users storage.Collection, id string) ([]storage.Entry, error) {
	groups, err := d.Directory.ListGroupsOf(ctx, users, id)
	if err == nil && d.p.afterLookup != nil {
		err = d.p.afterLookup()
	}
	return groups, err
}

func whenProvisioned(t *testing.T, f func(*testing.T, *provisioned)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		p, directory := &provisioned{}, memory.New()
		p.workplace = newWorkplace(t, func(c *oauthmcp.Config) { c.Enterprise.Directory = watchedDirectory{directory, p} })
		p.edit("acme", func(t *enterprise.Tenant) {
			t.SCIM = &enterprise.SCIM{TokenSHA256: []string{fmt.Sprintf("%x", sha256.Sum256([]byte("scim-token")))}}
		})
		handler, err := scim.NewHandler(scim.Config{
			Issuer: testkit.Issuer, BaseURL: testkit.Issuer + "/scim/v2/", Tenants: p.workplace, Directory: directory,
			Revoker: p.Server, Logger: slog.New(slog.DiscardHandler),
		})
		if err != nil {
			t.Fatal(err)
		}
		p.Mux.Handle("/scim/v2/", handler)
		p.alice = p.create("Users", `"userName":"alice@example.com","externalId":"alice","active":true`)
		bob := p.create("Users", `"userName":"bob@example.com","externalId":"bob","active":true`)
		p.engineering = p.create("Groups", `"displayName":"engineering"`)
		p.support = p.create("Groups", `"displayName":"support","members":[{"value":"`+p.alice+`"},{"value":"`+bob+`"}]`)
		f(t, p)
	})
}

func (p *provisioned) send(method, path, body string) *testkit.Response {
	return p.Do(method, testkit.Issuer+"/scim/v2/acme/"+path, body, "Authorization", "Bearer scim-token", "Content-Type", "application/scim+json")
}

func (p *provisioned) create(kind, members string) string {
	p.T.Helper()
	body := `{"schemas":["urn:ietf:params:scim:schemas:core:2.0:` + kind[:len(kind)-1] + `"],` + members + `}`
	return testkit.Decode[struct{ ID string }](p.send(http.MethodPost, kind, body).OK()).ID
}

func (p *provisioned) patch(path, operation string) *testkit.Response {
	return p.send(http.MethodPatch, path, `{"schemas":["urn:ietf:params:scim:api:messages:2.0:PatchOp"],"Operations":[`+operation+`]}`)
}

func (p *provisioned) setAliceActive(active bool) *testkit.Response {
	return p.patch("Users/"+p.alice, fmt.Sprintf(`{"op":"replace","value":{"active":%v}}`, active))
}

func TestDirectoryGroupsDecideAccess(t *testing.T) {
	whenProvisioned(t, func(_ *testing.T, p *provisioned) {
		p.wantAccess(p.token("alice"), supportScopes, nil) // though the claim says engineering
		p.present(p.jag("carol")).Fails(400, "not_in_directory")

		p.patch("Groups/"+p.engineering, `{"op":"add","path":"members","value":[{"value":"`+p.alice+`"}]}`).OK()
		token := p.token("alice", idpClaims{"groups": nil})
		p.wantAccess(token, engineerScopes, engineerEntitlements)

		remove := `{"op":"remove","path":"members[value eq \"` + p.alice + `\"]"}`
		p.patch("Groups/"+p.engineering, remove).OK()
		time.Sleep(time.Minute)
		p.wantAccess(token, supportScopes, nil)
		p.patch("Groups/"+p.support, remove).OK()
		time.Sleep(time.Minute)
		p.Call(token).Fails(403, "no_matching_rule")
	})
}

func TestDeactivationEndsAccessAtOnce(t *testing.T) {
	for name, deactivate := range map[string]func(*provisioned) *testkit.Response{
		"Okta's PATCH": func(p *provisioned) *testkit.Response { return p.setAliceActive(false) },
		"Entra's PATCH": func(p *provisioned) *testkit.Response {
			return p.patch("Users/"+p.alice, `{"op":"Replace","path":"active","value":"False"}`)
		},
		"PUT": func(p *provisioned) *testkit.Response {
			return p.send(http.MethodPut, "Users/"+p.alice,
				`{"schemas":["urn:ietf:params:scim:schemas:core:2.0:User"],"userName":"alice@example.com","externalId":"alice","active":false}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			whenProvisioned(t, func(_ *testing.T, p *provisioned) {
				alice, bob, before := p.token("alice"), p.token("bob"), p.jag("alice")
				deactivate(p).OK()
				p.Call(alice).Fails(401, "invalid_token")
				time.Sleep(time.Second)
				p.present(p.jag("alice")).Fails(400, "not_in_directory")

				p.setAliceActive(true).OK()
				p.token("alice")
				p.present(before).Fails(400, "assertion_revoked")
				p.Call(alice).Fails(401, "invalid_token")
				p.Call(bob).OK()
			})
		})
	}
}

func TestDirectoryMatchesByAnotherClaim(t *testing.T) {
	for _, tt := range []struct{ claim, attribute, value string }{
		{"oid", "externalId", "alice"},
		{"upn", "userName", "Alice@Example.com"},
	} {
		whenProvisioned(t, func(_ *testing.T, p *provisioned) {
			p.edit("acme", func(t *enterprise.Tenant) { t.SCIM.MatchClaim, t.SCIM.MatchAttribute = tt.claim, tt.attribute })
			p.present(p.jag("alice")).Fails(400, "not_in_directory")
			p.present(p.jag("alice", idpClaims{tt.claim: []string{tt.value, "bob"}})).Fails(400, "not_in_directory")
			token := p.token("pairwise-7", idpClaims{tt.claim: tt.value})
			p.send(http.MethodDelete, "Users/"+p.alice, "").OK()
			p.Call(token).Fails(401, "invalid_token")
			p.present(p.jag("pairwise-7", idpClaims{tt.claim: tt.value})).Fails(400, "not_in_directory")
		})
	}
}

func TestDirectoryOutageIsNotANo(t *testing.T) {
	whenProvisioned(t, func(t *testing.T, p *provisioned) {
		token, assertion := p.token("alice"), p.jag("alice", idpClaims{"client_id": "desktop"})
		p.afterLookup = func() error { return testkit.ErrOutage }
		time.Sleep(time.Minute)
		p.Call(token).Fails(503, "unavailable")
		presentJAG(p.desktop, assertion).Fails(503, "unavailable")
		p.afterLookup = nil
		p.Call(token).OK()
		presentJAG(p.desktop, assertion).OK()

		p.Store.SetHook(testkit.Down)
		if r := p.setAliceActive(false); r.Status != 503 {
			t.Errorf("a deactivation that could not revoke got %d, want 503", r.Status)
		}
		p.Store.SetHook(nil)
		p.setAliceActive(false).OK()
		p.Call(token).Fails(401, "invalid_token")
	})
}

func TestNoTokenSurvivesARaceWithDeactivation(t *testing.T) {
	// An assertion from a clock that is ahead is newer than the cutoff, so that cannot stop it.
	for _, ahead := range []int64{0, 30} {
		whenProvisioned(t, func(t *testing.T, p *provisioned) {
			race := func(schedule func(issue, deactivate func()) bool) bool {
				time.Sleep(time.Minute)
				var r *testkit.Response
				assertion := p.jag("alice", idpClaims{"iat": time.Now().Unix() + ahead})
				reached := schedule(func() {
					r = p.present(assertion)
					p.Call(r.AccessToken)
				}, func() {
					if status := p.setAliceActive(false).Status; status != 200 {
						t.Errorf("the deactivation got %d", status)
					}
				})
				if reached {
					if r.Status == 200 && p.Call(r.AccessToken).Status == 200 {
						t.Error("a token survived")
					} else if r.Status != 200 && r.Error != "invalid_grant" {
						t.Errorf("got %d %s", r.Status, r.Body)
					}
				}
				p.setAliceActive(true).OK()
				return reached
			}
			race(func(issue, deactivate func()) bool {
				p.afterLookup = func() error {
					p.afterLookup = nil
					deactivate()
					return nil
				}
				issue()
				return true
			})
			steps := 0
			for n := 0; race(func(issue, deactivate func()) bool { return betweenStoreCalls(p.Store, n, issue, deactivate) }); n++ {
				steps++
			}
			for n := 0; race(func(issue, deactivate func()) bool { return betweenStoreCalls(p.Store, n, deactivate, issue) }); n++ {
				steps++
			}
			if steps < 6 {
				t.Errorf("only %d interleavings were tried", steps)
			}
		})
	}
}

func TestDeactivationEventsNameThePersonAndTheDirectory(t *testing.T) {
	whenProvisioned(t, func(t *testing.T, p *provisioned) {
		p.token("alice")
		p.setAliceActive(false).OK()
		if ended := p.Events(oauthmcp.EventRevoked); len(ended) != 1 || ended[0].Subject != aliceAtAcme || ended[0].DirectoryID != p.alice {
			t.Errorf("ended grants: %+v", ended)
		}
		for _, e := range p.Events(oauthmcp.EventRevocationRequested, oauthmcp.EventRevoked) {
			if e.Reason != "directory" || e.Tenant != "acme" || (e.DirectoryID != p.alice && e.Subject != aliceAtAcme) {
				t.Errorf("event %+v", e)
			}
		}
	})
}
