package faults

import (
	"net/http"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

// admits checks that a token gives alice access on every replica.
func (w *world) admits(r *testkit.Response) {
	w.T.Helper()
	for _, replica := range w.replicas() {
		if p := replica.Call(r.OK().AccessToken).Principal(); p.Subject != "alice" {
			w.T.Errorf("the token is for %q", p.Subject)
		}
	}
}

// works checks that tokens give alice access, now and long after any grace.
func (w *world) works(c *testkit.Client, r *testkit.Response) {
	w.T.Helper()
	w.admits(r)
	time.Sleep(8 * 24 * time.Hour) // also longer than an unused registration lives
	w.admits(c.Refresh(r.RefreshToken))
}

func (w *world) issuing(c *testkit.Client, send func() *testkit.Response) attempt {
	return attempt{
		send:      func() result { return w.answered(send()) },
		check:     func(r result) { w.works(c, r.Response) },
		startOver: func() { w.works(c, c.SignIn("alice", "prompt", "consent")) },
	}
}

// withEffects is a request that has the same effects with or without an exception.
func (w *world) withEffects(send func() *testkit.Response, check func(result)) attempt {
	return attempt{send: func() result { return w.answered(send()) }, check: check, startOver: func() { check(result{}) }}
}

func TestRedemption(t *testing.T) {
	redeem := func(kind clientKind) func(*world) attempt {
		return func(w *world) attempt {
			c := kind(w)
			code := c.Code("alice")
			return w.issuing(c, func() *testkit.Response { return c.Redeem(code) })
		}
	}
	redemption := flow{name: "with a document", prepare: redeem(withDocument), exceptions: []exception{unconfirmedRedemption}}
	sweep(t,
		redemption,
		redemption.denied("VerifyEntitlement", "not_entitled"),
		flow{name: "when registered", prepare: redeem(registered), exceptions: []exception{unconfirmedRedemption}},
		flow{name: "wrong verifier", refusal: "invalid_code", prepare: func(w *world) attempt {
			c := w.Client()
			code := c.Code("alice")
			return w.withEffects(
				func() *testkit.Response { return c.Redeem(code, "code_verifier", testkit.Verifier+"x") },
				func(result) { w.works(c, c.Redeem(code)) })
		}},
		flow{
			name: "late replay", refusal: "code_replayed", exceptions: []exception{repeatedTheft.endingIn("invalid_code")},
			prepare: func(w *world) attempt {
				c := w.Client()
				code := c.Code("alice")
				tokens := c.Redeem(code).OK()
				time.Sleep(time.Minute)
				return w.withEffects(func() *testkit.Response { return c.Redeem(code) }, w.ended(w.signIn("alice"), tokens))
			},
		},
	)
}

func TestRefresh(t *testing.T) {
	// superseded presents a token some time after its successor was first used.
	superseded := func(w *world, after time.Duration) (send func() *testkit.Response, current *testkit.Response) {
		c, old := firstParty(w), w.signIn("alice")
		current = c.Refresh(old.RefreshToken)
		w.admits(current)
		time.Sleep(after)
		return func() *testkit.Response { return c.Refresh(old.RefreshToken) }, current
	}
	rotation := flow{name: "rotation", prepare: func(w *world) attempt {
		c := w.Client()
		tokens := c.SignIn("alice")
		return w.issuing(c, func() *testkit.Response { return c.Refresh(tokens.RefreshToken) })
	}}
	managed := flow{name: "a tenant's person", prepare: func(w *world) attempt {
		c := w.Client()
		tokens := c.SignIn("")
		return w.issuing(c, func() *testkit.Response { return c.Refresh(tokens.RefreshToken) })
	}}
	sweep(t,
		rotation,
		rotation.denied("VerifyEntitlement", "not_entitled"),
		rotation.denied("AllowClient", "client_refused"),
		managed,
		managed.denied("ResolveGroups", "no_matching_rule"),
		flow{name: "in grace", prepare: func(w *world) attempt {
			send, current := superseded(w, time.Minute)
			a := w.issuing(firstParty(w), send)
			a.check = func(r result) {
				w.works(firstParty(w), r.Response)
				if r.RefreshToken != current.RefreshToken {
					w.T.Error("it did not get the current refresh token")
				}
			}
			return a
		}},
		flow{
			name: "reuse", refusal: "refresh_token_reused", exceptions: []exception{repeatedTheft.endingIn("invalid_refresh_token")},
			prepare: func(w *world) attempt {
				send, current := superseded(w, 10*time.Minute)
				return w.withEffects(send, w.ended(w.signIn("alice"), current))
			},
		},
		flow{name: "cut off", refusal: "invalid_refresh_token", prepare: func(w *world) attempt {
			tokens := w.cutOff()
			return w.withEffects(func() *testkit.Response { return firstParty(w).Refresh(tokens.RefreshToken) }, w.refused(firstParty(w), w.signIn("bob"), tokens))
		}},
	)
}

func (w *world) clientAssertion() []string {
	return []string{
		"client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
		"client_assertion", w.signer.Sign("JWT", oauthmcptest.Claims{"iss": "signer", "sub": "signer", "aud": w.Issuer()}),
	}
}

func TestPrivateKeyJWT(t *testing.T) {
	// refresh signs its assertion once, or for each try.
	refresh := func(w *world, assertion func() []string) attempt {
		c := w.client("signer")
		tokens := c.Redeem(c.Code("alice"), w.clientAssertion()...).OK()
		return attempt{
			send:      func() result { return w.answered(c.Refresh(tokens.RefreshToken, assertion()...)) },
			check:     func(r result) { w.admits(r.Response) },
			startOver: func() { w.admits(c.Refresh(tokens.RefreshToken, w.clientAssertion()...)) },
		}
	}
	same := func(w *world) attempt {
		assertion := w.clientAssertion()
		return refresh(w, func() []string { return assertion })
	}
	sweep(t,
		flow{name: "a new assertion for each try", prepare: func(w *world) attempt { return refresh(w, w.clientAssertion) }},
		flow{name: "the same assertion again", prepare: same, exceptions: []exception{spentClientAssertion}},
		flow{name: "a replayed assertion", refusal: "client_authentication_failed", prepare: func(w *world) attempt {
			a := same(w)
			a.send().OK()
			return attempt{send: a.send}
		}},
	)
}

func TestClientCredentials(t *testing.T) {
	machine := flow{name: "machine", prepare: func(w *world) attempt {
		return attempt{
			send: func() result {
				return w.answered(w.client("service").Post("token", "grant_type", "client_credentials"))
			},
			check: func(r result) {
				for _, replica := range w.replicas() {
					replica.Call(r.AccessToken).OK()
				}
			},
		}
	}}
	sweep(t, machine, machine.denied("VerifyEntitlement", "not_entitled"))
}

// idJAG signs one assertion, and returns a way to present it.
func (w *world) idJAG(idp *oauthmcptest.IdP, client, user string) func() *testkit.Response {
	assertion := idp.Sign("oauth-id-jag+jwt", oauthmcptest.Claims{"sub": user, "email": user + "@acme.example", "aud": w.Issuer(), "client_id": client})
	return func() *testkit.Response {
		return w.client(client).Post("token", "grant_type", jwtBearer, "assertion", assertion)
	}
}

// provision adds a user to globex's directory, and returns their path.
func (w *world) provision(user string) string {
	body := `{"schemas":["urn:ietf:params:scim:schemas:core:2.0:User"],"userName":"` + user + `","externalId":"` + user + `","active":true}`
	return "Users/" + testkit.Decode[struct{ ID string }](w.scim(http.MethodPost, "Users", body).OK()).ID
}

func TestIDJAG(t *testing.T) {
	present := func(w *world, idp *oauthmcptest.IdP, client string) attempt {
		send := w.idJAG(idp, client, "alice")
		return attempt{
			send:      func() result { return w.answered(send()) },
			check:     func(r result) { w.admits(r.Response) },
			startOver: func() { w.admits(w.idJAG(idp, client, "alice")()) },
		}
	}
	confidential := flow{name: "confidential", prepare: func(w *world) attempt { return present(w, w.acme, "service") }}
	sweep(t,
		confidential,
		confidential.denied("ResolveGroups", "no_matching_rule"),
		flow{name: "public", exceptions: []exception{unconfirmedIDJAG}, prepare: func(w *world) attempt { return present(w, w.acme, "agent") }},
		flow{name: "public and replayed", refusal: "assertion_replayed", prepare: func(w *world) attempt {
			a := present(w, w.acme, "agent")
			a.send().OK()
			return attempt{send: a.send}
		}},
		flow{name: "in a directory", prepare: func(w *world) attempt {
			w.provision("alice")
			return present(w, w.globex, "service")
		}},
		flow{name: "not in the directory", refusal: "not_in_directory", prepare: func(w *world) attempt {
			return attempt{send: present(w, w.globex, "service").send}
		}},
	)
}
