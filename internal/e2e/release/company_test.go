package release

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

const jwtBearer = "urn:ietf:params:oauth:grant-type:jwt-bearer"

// A company is an identity provider. Its organization "org-1" is the tenant acme, and the people of
// any other have no tenant. Its refresh tokens work once, so a replica that lost one would sign them out.
type company struct {
	*oauthmcptest.IdP
	// flags have a fullserver trust it.
	flags []string
	// person is the sub of whoever signs in.
	person string
}

func newCompany(t *testing.T) company {
	idp := &oauthmcptest.IdP{}
	server := httptest.NewUnstartedServer(idp)
	idp.Issuer = "http://" + server.Listener.Addr().String()
	server.Start()
	t.Cleanup(server.Close)
	tenants := filepath.Join(t.TempDir(), "tenants.json")
	harness.WriteFile(t, tenants, fmt.Sprintf(`{"tenants": [{
		"id": "acme", "contract": {"managed_authorization": true},
		"identity_providers": [{"issuer": %q, "tenant": "org-1", "client_id": "notes", "allow_public_clients": true, "backchannel_logout": true}],
		"access": [{"group": "engineering", "scopes": ["notes:read"]}]
	}]}`, idp.Issuer))
	return company{idp, []string{
		"-demo-login", "-allow-loopback-fetch", "-upstream-issuer", idp.Issuer, "-upstream-client-id", "notes", "-tenants", tenants,
	}, "erin"}
}

func (corp company) claims(organization string) oauthmcptest.Claims {
	return oauthmcptest.Claims{"sub": corp.person, "tenant": organization, "groups": []string{"engineering"}}
}

func (corp company) subject(organization string) string {
	if organization == "org-1" {
		return "tenant:acme:" + corp.Issuer + "#" + corp.person
	}
	return "provider:" + corp.Issuer + "#" + corp.person
}

// approve has the person choose the provider on the demo login, and allow the client.
func (corp company) approve(at replica, c client, organization string) (code string) {
	corp.SignIn(corp.claims(organization))
	browser := at.browser()
	login := expect.Value(browser.Get(authorizationURL(c)))
	choice := login.Forms[len(login.Forms)-1]
	consent := expect.Value(browser.Submit(choice, choice.Buttons))
	page := expect.Value(browser.Submit(consent.Forms[0], testkit.Params("decision", "allow")))
	if code = page.URL.Query().Get("code"); page.URL.Host != "127.0.0.1" || code == "" {
		at.t.Fatalf("the sign-in ended at %s with %d: %s", page.URL, page.Status, page.Body)
	}
	return code
}

// assert presents an ID-JAG for the person at acme.
func (corp company) assert(at replica, c client) reply {
	claims := corp.claims("org-1")
	claims["aud"], claims["client_id"], claims["resource"] = issuer, c.id, issuer+"/mcp"
	return at.post("token", c, nil, "grant_type", jwtBearer, "assertion", corp.Sign("oauth-id-jag+jwt", claims))
}

// logOut ends the access of the person at acme.
func (corp company) logOut(at replica) {
	claims := corp.claims("org-1")
	claims["aud"], claims["events"] = "notes", map[string]struct{}{"http://schemas.openid.net/event/backchannel-logout": {}}
	at.post("backchannel-logout", client{}, nil, "logout_token", corp.Sign("logout+jwt", claims)).is(http.StatusOK)
}
