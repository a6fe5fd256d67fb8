package faults

import (
	"net/http"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

// ended is like refused, for tokens that still work. It uses them first, so that the guard's shortcut
// has a cached decision which the revocation must override.
func (w *world) ended(bystander *testkit.Response, revoked ...*testkit.Response) func(result) {
	var clientID string
	for _, tokens := range revoked {
		clientID = w.shortcutReplica().Call(tokens.AccessToken).Principal().ClientID
	}
	return w.refused(w.client(clientID), bystander, revoked...)
}

// refused returns a check that every replica refuses the revoked tokens, and accepts a bystander's.
// They are those of c: any other client's refresh is refused anyway.
func (w *world) refused(c *testkit.Client, bystander *testkit.Response, revoked ...*testkit.Response) func(result) {
	return func(result) {
		for _, replica := range w.replicas() {
			replica.Call(bystander.AccessToken).OK()
			for _, tokens := range revoked {
				replica.Call(tokens.AccessToken).Fails(http.StatusUnauthorized, "invalid_token")
			}
		}
		for _, tokens := range revoked {
			if tokens.RefreshToken != "" {
				c.Refresh(tokens.RefreshToken).Fails(http.StatusBadRequest, "invalid_refresh_token")
			}
		}
	}
}

// cutOff returns tokens whose revocation broke off before it deleted their grant.
func (w *world) cutOff() *testkit.Response {
	tokens := w.signIn("alice")
	w.Store.SetHook(func(method string, call func() error) error {
		if method == "DeleteGrant" {
			return testkit.ErrOutage
		}
		return call()
	})
	defer w.Store.SetHook(w.around)
	if w.RevokeGrants(w.T.Context(), oauthmcp.Selector{Subject: "alice"}) == nil {
		w.T.Fatal("a revocation that deleted nothing reported success")
	}
	return tokens
}

func TestRevocation(t *testing.T) {
	sweep(t,
		flow{name: "by the client", prepare: func(w *world) attempt {
			tokens := w.signIn("alice")
			return attempt{
				send:  func() result { return w.answered(firstParty(w).Post("revoke", "token", tokens.RefreshToken)) },
				check: w.ended(w.signIn("alice"), tokens),
			}
		}},
		// Reading the grant serves only the audit event.
		flow{name: "of a grant", survives: []string{"GetGrant"}, prepare: func(w *world) attempt {
			tokens := w.signIn("alice")
			id := w.Call(tokens.AccessToken).Principal().GrantID
			return attempt{send: func() result { return returned(w.RevokeGrant(w.T.Context(), id)) }, check: w.ended(w.signIn("alice"), tokens)}
		}},
		flow{name: "of a subject", prepare: func(w *world) attempt {
			return attempt{
				send:  func() result { return returned(w.RevokeGrants(w.T.Context(), oauthmcp.Selector{Subject: "alice"})) },
				check: w.ended(w.signIn("bob"), w.signIn("alice"), w.signIn("alice")),
			}
		}},
		flow{name: "of a stored client", prepare: func(w *world) attempt {
			c := registered(w)
			return attempt{
				send:  func() result { return returned(w.DeleteClient(w.T.Context(), c.ID)) },
				check: w.ended(w.signIn("alice"), c.SignIn("alice")),
			}
		}},
	)
}

// endsAlice checks that both of alice's grants are deleted, and that an older assertion makes no new
// one. The grants are counted because a cutoff alone would leave them to a guard's cached yes.
func (w *world) endsAlice(idp *oauthmcptest.IdP) func(result) {
	older := w.idJAG(idp, "service", "alice")
	ended := w.ended(w.idJAG(idp, "service", "bob")().OK(), older().OK(), older().OK())
	return func(r result) {
		ended(r)
		if late := older(); late.Error != "invalid_grant" {
			w.T.Errorf("an assertion from before the revocation got %d %s", late.Status, late.Error)
		}
		if grants, _, err := w.ListGrants(w.T.Context(), oauthmcp.Selector{Subject: "alice"}, ""); err != nil || len(grants) > 0 {
			w.T.Errorf("%d grants are left (%v)", len(grants), err)
		}
	}
}

func TestCentralRevocation(t *testing.T) {
	global := func(subject string) func(*world) attempt {
		return func(w *world) attempt {
			endpoint := w.Endpoint("global-revocation")
			bearer := w.acme.Sign("global-token-revocation+jwt", oauthmcptest.Claims{"sub": ourID, "aud": endpoint})
			return attempt{check: w.endsAlice(w.acme), send: func() result {
				return w.answered(w.Do(http.MethodPost, endpoint, `{"sub_id":`+subject+`}`, "Authorization", "Bearer "+bearer, "Content-Type", "application/json"))
			}}
		}
	}
	byDirectory := func(method, body string) func(*world) attempt {
		return func(w *world) attempt {
			path := w.provision("alice")
			w.provision("bob")
			return w.withEffects(func() *testkit.Response { return w.scim(method, path, body) }, w.endsAlice(w.globex))
		}
	}
	sweep(t,
		flow{name: "global by subject", prepare: global(`{"format":"iss_sub","iss":"https://acme.example","sub":"alice"}`)},
		flow{name: "global by email", prepare: global(`{"format":"email","email":"alice@acme.example"}`)},
		flow{name: "logout", survives: []string{"SetMark"}, prepare: func(w *world) attempt {
			token := w.acme.Sign("logout+jwt", oauthmcptest.Claims{
				"sub": "alice", "aud": ourID, "events": map[string]struct{}{"http://schemas.openid.net/event/backchannel-logout": {}},
			})
			return attempt{check: w.endsAlice(w.acme), send: func() result {
				return w.answered(w.PostForm(w.Endpoint("backchannel-logout"), testkit.Params("logout_token", token)))
			}}
		}},
		flow{name: "by the host", prepare: func(w *world) attempt {
			return attempt{check: w.endsAlice(w.acme), send: func() result {
				return returned(w.RevokePerson(w.T.Context(), enterprise.Revocation{Tenant: "acme", Issuer: w.acme.Issuer, Subject: "alice"}))
			}}
		}},
		flow{name: "SCIM deactivation", prepare: byDirectory(http.MethodPatch,
			`{"schemas":["urn:ietf:params:scim:api:messages:2.0:PatchOp"],"Operations":[{"op":"replace","path":"active","value":false}]}`)},
		flow{name: "SCIM deletion", prepare: byDirectory(http.MethodDelete, ""), exceptions: []exception{repeatedDeletion}},
	)
}
