package oauthmcp_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/enterprise/scim"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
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

func TestAnInactiveNewcomerWithATakenNameEndsNobodysAccess(t *testing.T) {
	whenProvisioned(t, func(t *testing.T, p *provisioned) {
		p.edit("acme", func(t *enterprise.Tenant) { t.SCIM.MatchAttribute = "userName" })
		alice := p.token("alice@example.com")
		post := func(externalID string) {
			r := p.send(http.MethodPost, "Users", `{"userName":"alice@example.com","externalId":"`+externalID+`","active":false}`)
			if r.Status != http.StatusConflict {
				t.Errorf("a taken name got %d", r.Status)
			}
		}
		post("newcomer")
		p.wantEnded(nil, alice)
		post("alice")
		p.wantEnded([]string{alice})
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

func TestATokenFromBeforeSCIMNeverComesBack(t *testing.T) {
	const carol = `"userName":"carol@example.com","emails":[{"value":"carol@example.com"}]`
	const other = `"userName":"other@example.com"`
	for _, attribute := range []string{"userName", "emails"} {
		for name, versions := range map[string][]string{
			"created inactive": {carol + `,"active":false`, carol + `,"active":true`},
			"deactivated":      {carol, carol + `,"active":false`, carol + `,"active":true`},
			"renamed":          {carol, other, carol},
		} {
			t.Run(attribute+" "+name, func(t *testing.T) {
				whenProvisioned(t, func(_ *testing.T, p *provisioned) {
					p.edit("acme", func(t *enterprise.Tenant) {
						t.SCIM.MatchAttribute, t.Access = attribute, []enterprise.Rule{{Everyone: true, Scopes: supportScopes}}
					})
					old, otherCase := p.tokenFromBeforeSCIM("carol@example.com"), p.tokenFromBeforeSCIM("Carol@example.com")
					dave := p.tokenFromBeforeSCIM("dave@example.com")
					p.create("Users", `"userName":"dave@example.com","emails":[{"value":"dave@example.com"}]`)
					user := "Users/" + p.create("Users", versions[0])
					for _, version := range versions[1:] {
						p.send(http.MethodPut, user, "{"+version+"}").OK()
					}
					p.Call(old).Fails(401, "invalid_token")
					time.Sleep(time.Minute)
					p.Call(otherCase).Fails(403, "not_in_directory")
					p.Call(dave).OK()
					again := p.token("Carol@example.com")
					time.Sleep(time.Minute)
					p.Call(again).OK()
				})
			})
		}
	}
}

func TestATokenFromBeforeSCIMLacksAnyOtherClaim(t *testing.T) {
	whenProvisioned(t, func(t *testing.T, p *provisioned) {
		p.edit("acme", func(t *enterprise.Tenant) { t.SCIM.MatchClaim, t.SCIM.MatchAttribute = "email", "userName" })
		old, current := p.tokenFromBeforeSCIM("alice"), p.token("alice")
		time.Sleep(time.Minute)
		r := p.Call(old)
		r.Fails(403, "not_in_directory")
		if !strings.Contains(r.Body, "Connect again") {
			t.Errorf("the refusal is %s", r.Body)
		}
		p.Call(current).OK()
	})
}

func TestSCIMNeedsTheServersIssuer(t *testing.T) {
	w := newWorkplace(t)
	config := scim.Config{Issuer: "https://other.example", BaseURL: "https://other.example/scim/", Tenants: w, Directory: memory.New(), Revoker: w.Server}
	if _, err := scim.NewHandler(config); err == nil || !strings.Contains(err.Error(), w.Issuer()) {
		t.Errorf("another issuer: %v", err)
	}
	config.Issuer = w.Issuer()
	if _, err := scim.NewHandler(config); err != nil {
		t.Error(err)
	}
}

func TestConnectionsPageRefusesADeactivatedPerson(t *testing.T) {
	withConfirmWorld(t, confirmSetup{tenant: asAcme}, func(t *testing.T, w *confirmWorld) {
		w.tenants[0].SCIM = &enterprise.SCIM{TokenSHA256: []string{fmt.Sprintf("%x", sha256.Sum256([]byte("scim-token")))}}
		handler, err := scim.NewHandler(scim.Config{
			Issuer: testkit.Issuer, BaseURL: testkit.Issuer + "/scim/v2/", Tenants: w, Directory: w.Config.Enterprise.Directory,
			Revoker: w.Server, Logger: w.Config.Logger,
		})
		if err != nil {
			t.Fatal(err)
		}
		w.Mux.Handle("/scim/v2/", handler)
		p := &provisioned{workplace: &workplace{Server: w.Server}}
		p.alice = p.create("Users", `"userName":"alice@example.com","externalId":"alice","active":true`)
		b, address := w.Browser(""), w.Endpoint("connections")
		if page := w.Submit(w.Open(b, address), "provider", "sso"); !strings.Contains(page.Text(), "Last used") {
			t.Fatalf("a member sees: %s", page.Text())
		}

		p.setAliceActive(false).OK()
		time.Sleep(time.Second)
		w.Seen(w.Open(b, address)).Fails(403, "not_in_directory")
		w.Seen(w.Submit(w.Open(b, address), "provider", "sso")).Fails(403, "not_in_directory")
	})
}
