package oauthmcp_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
)

// tokenFromBeforeSCIM returns a token that was issued while acme had no directory.
func (p *provisioned) tokenFromBeforeSCIM(sub string) string {
	p.T.Helper()
	var settings *enterprise.SCIM
	p.edit("acme", func(t *enterprise.Tenant) { settings, t.SCIM = t.SCIM, nil })
	defer p.edit("acme", func(t *enterprise.Tenant) { t.SCIM = settings })
	return p.token(sub)
}

func TestCreatingAnInactiveUserEndsAccess(t *testing.T) {
	whenProvisioned(t, func(_ *testing.T, p *provisioned) {
		carol, dave := p.tokenFromBeforeSCIM("carol"), p.tokenFromBeforeSCIM("dave")
		inactive := p.create("Users", `"userName":"carol","externalId":"carol","active":false`)
		active := p.create("Users", `"userName":"dave","externalId":"dave","active":true`)
		p.Call(carol).Fails(401, "invalid_token")

		p.patch("Users/"+inactive, `{"op":"replace","path":"active","value":true}`).OK()
		p.patch("Groups/"+p.support, `{"op":"add","path":"members","value":[{"value":"`+inactive+`"},{"value":"`+active+`"}]}`).OK()
		time.Sleep(time.Minute)
		p.Call(carol).Fails(401, "invalid_token")
		p.Call(dave).OK()
		p.token("carol")
	})
}

func TestANewExternalIDEndsTheFirstHoldersTokens(t *testing.T) {
	whenProvisioned(t, func(_ *testing.T, p *provisioned) {
		p.edit("acme", func(t *enterprise.Tenant) { t.SCIM.MatchClaim, t.SCIM.MatchAttribute = "email", "userName" })
		alice, bob := p.token("alice"), p.token("bob")
		p.send(http.MethodPut, "Users/"+p.alice, `{"userName":"alice@example.com","externalId":"newcomer","active":true}`).OK()
		p.Call(alice).Fails(401, "invalid_token")
		p.Call(bob).OK()
		time.Sleep(time.Second)
		p.present(p.jag("newcomer", idpClaims{"email": "alice@example.com"})).Fails(400, "no_matching_rule")
	})
}

func TestARefusedDeactivationEndsAccess(t *testing.T) {
	whenProvisioned(t, func(t *testing.T, p *provisioned) {
		alice, bob := p.token("alice"), p.token("bob")
		if r := p.send(http.MethodPut, "Users/"+p.alice, `{"userName":"bob@example.com","externalId":"alice","active":false}`); r.Status != 409 {
			t.Errorf("a taken name got %d", r.Status)
		}
		p.Call(alice).Fails(401, "invalid_token")
		p.Call(bob).OK()
		time.Sleep(time.Second)
		p.present(p.jag("alice")).Fails(400, "not_in_directory")
	})
}
