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
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// Each credential is acme's. It is tried at globex, and then works at acme. Where it can be, the
// person is a member of both, so that nothing but the credential keeps them apart.
func TestNoCredentialCrossesBetweenCustomers(t *testing.T) {
	for name, cross := range map[string]func(*testing.T, *saas){
		"code": func(_ *testing.T, s *saas) {
			code := s.app.Code("dual", "resource", acmeURL)
			s.app.Redeem(code, "resource", globexURL).Fails(400, "invalid_target")
			s.app.Redeem(code, "resource", acmeURL).OK()
		},
		"access token": func(_ *testing.T, s *saas) {
			own, shared := s.connect("dual", acmeURL, "").AccessToken, s.connect("dual", testkit.Resource, "acme").AccessToken
			for range 2 { // the second time, its decision is cached
				s.callAt(globexURL, own).Fails(401, "invalid_token")
				s.callAt(globexURL, shared).Fails(401, "invalid_token")
				s.Call(own).Fails(401, "invalid_token")
				s.wantIn(s.callAt(acmeURL, own), "acme", "acme")
				s.wantIn(s.Call(shared), "acme", "acme")
			}
		},
		"refresh token": func(_ *testing.T, s *saas) {
			token := s.connect("dual", acmeURL, "").RefreshToken
			s.app.Refresh(token, "resource", globexURL).Fails(400, "invalid_target")
			s.wantIn(s.callAt(acmeURL, s.app.Refresh(token, "workspace", "globex").OK().AccessToken), "acme", "acme")
		},
		"consent form": func(_ *testing.T, s *saas) {
			page := s.app.Authorize("dual", "resource", acmeURL)
			page.Fields.Set("resource", globexURL)
			s.Seen(s.allow(page, "globex")).Fails(403, "workspace_refused")
			token := s.redeem(s.allow(page, "acme")).AccessToken
			s.callAt(globexURL, token).Fails(401, "invalid_token")
			s.wantIn(s.callAt(acmeURL, token), "acme", "acme")
		},
		"MCP session": func(t *testing.T, s *saas) {
			guarded := s.Protect(&sessionServer{})
			h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				r.Method = http.MethodGet // which needs no body
				guarded.ServeHTTP(w, r)
			})
			for _, at := range [][2]string{{acmeURL, globexURL}, {testkit.Resource, testkit.Resource}} {
				acme, globex := s.connect("dual", at[0], "acme").AccessToken, s.connect("dual", at[1], "globex").AccessToken
				session := sendAs(h, acme, at[0]).Header().Get(sessionHeader)
				wantRecorded(t, sendAs(h, globex, at[1], sessionHeader, session), 403, "wrong_session")
				wantRecorded(t, sendAs(h, acme, at[0], sessionHeader, session), 200, "s.")
			}
			session := sendAs(h, s.connect("dual", acmeURL, "").AccessToken, acmeURL).Header().Get(sessionHeader)
			s.change(func(all map[string]*customer) { all["acme"].rowID = "3" })
			wantRecorded(t, sendAs(h, s.connect("dual", acmeURL, "").AccessToken, acmeURL, sessionHeader, session), 403, "wrong_session")
		},
		"provider": func(_ *testing.T, s *saas) {
			s.Seen(s.allow(s.app.Authorize("", "resource", globexURL, "login_hint", "acme"), "")).Fails(403, "wrong_tenant")
			page := s.app.Authorize("", "resource", globexURL)
			page.Fields.Set("provider", "sso/acme")
			s.Seen(s.allow(page, "")).Fails(400, "malformed_request")
			b := s.Browser("")
			callback := s.untilCallback(b, acmeURL)
			s.Seen(s.Open(b, strings.Replace(callback, "/sso/acme", "/sso/globex", 1))).Fails(400, "bad_callback")
			s.wantIn(s.callAt(acmeURL, s.redeem(s.Open(b, callback)).AccessToken), "acme", "acme")
		},
		"ID-JAG": func(_ *testing.T, s *saas) {
			s.present(s.jag("alice", idpClaims{"resource": globexURL})).Fails(400, "wrong_tenant")
			s.present(s.jag("alice", idpClaims{"resource": acmeURL}), "resource", globexURL).Fails(400, "invalid_target")
			s.present(s.jag("alice", idpClaims{"resource": nil}), "resource", globexURL).Fails(400, "wrong_tenant")
			s.wantIn(s.callAt(acmeURL, s.present(s.jag("alice", idpClaims{"resource": acmeURL})).OK().AccessToken), "acme", "acme")
		},
		"revocation by the identity provider": func(_ *testing.T, s *saas) {
			s.globex.SignIn(idpClaims{"sub": "alice", "groups": []string{"support"}})
			acme, globex := s.connect("", acmeURL, ""), s.connect("", globexURL, "")
			s.postLogout(s.acme.Sign("logout+jwt", logoutClaims())).OK()
			s.callAt(globexURL, globex.AccessToken).OK()
			s.callAt(acmeURL, acme.AccessToken).Fails(401, "invalid_token")
		},
		"SCIM token": crossSCIM,
	} {
		t.Run(name, func(t *testing.T) {
			inSaaS(t, cross, func(c *oauthmcp.Config) { c.Enterprise.Directory = memory.New() })
		})
	}
}

func crossSCIM(t *testing.T, s *saas) {
	for _, id := range []string{"acme", "globex"} {
		s.edit(id, func(t *enterprise.Tenant) {
			t.SCIM = &enterprise.SCIM{TokenSHA256: []string{fmt.Sprintf("%x", sha256.Sum256([]byte("scim-"+id)))}}
			t.Access = []enterprise.Rule{{Everyone: true, Scopes: []string{"notes:read"}, Resources: []string{testkit.Issuer + "/t/" + id + "/mcp"}}}
		})
	}
	const base = "https://scim.example/scim/v2/"
	handler, err := scim.NewHandler(scim.Config{
		Issuer: s.Issuer(), BaseURL: base, Tenants: s.workplace, Directory: s.Config.Enterprise.Directory, Revoker: s.Server, Logger: s.Config.Logger,
	})
	if err != nil {
		t.Fatal(err)
	}
	s.Net.Serve("scim.example", handler)
	send := func(token, method, path, body string) *testkit.Response {
		return s.Do(method, base+path, body, "Authorization", "Bearer scim-"+token, "Content-Type", "application/scim+json")
	}
	s.globex.SignIn(idpClaims{"sub": "alice"})
	s.Seen(s.allow(s.app.Authorize("", "resource", acmeURL), "")).Fails(403, "not_in_directory")
	const user = `{"userName":"alice","externalId":"alice","active":true}`
	inAcme := testkit.Decode[struct{ ID string }](send("acme", http.MethodPost, "acme/Users", user).OK()).ID
	inGlobex := testkit.Decode[struct{ ID string }](send("globex", http.MethodPost, "globex/Users", user).OK()).ID
	acme, globex := s.connect("", acmeURL, ""), s.connect("", globexURL, "")

	if r := send("acme", http.MethodDelete, "globex/Users/"+inGlobex, ""); r.Status != http.StatusUnauthorized {
		t.Errorf("acme's token got %d at globex", r.Status)
	}
	send("acme", http.MethodDelete, "acme/Users/"+inAcme, "").OK()
	s.callAt(acmeURL, acme.AccessToken).Fails(401, "invalid_token")
	time.Sleep(time.Minute)
	s.callAt(globexURL, globex.AccessToken).OK()
}
