package recipes

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/enterprise/scim"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/pgtest"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// people are alice and bob, who each have a grant, a link and a SCIM user.
type people struct {
	*testkit.Server
	schema *pgtest.Schema
	tokens map[string]*testkit.Response
	users  map[string]string
}

const scimToken = "a-scim-token-for-tests"

func newPeople(t *testing.T) people {
	schema, open, _ := postgresAt(t)
	store := open()
	p := people{testkit.New(t, on(store)).Linkable("chat"), schema, map[string]*testkit.Response{}, map[string]string{}}
	tenants := expect.Value(enterprise.Static(enterprise.Tenant{
		ID: "acme", IdentityProviders: []enterprise.IdentityProvider{{Issuer: "https://idp.example"}},
		SCIM: &enterprise.SCIM{TokenSHA256: []string{fmt.Sprintf("%x", sha256.Sum256([]byte(scimToken)))}},
	}))
	directory := store.(storage.Directory)
	p.Server = p.Another(func(c *oauthmcp.Config) { c.Enterprise = &enterprise.Config{Tenants: tenants, Directory: directory} })
	p.Mux.Handle("/scim/v2/", expect.Value(scim.NewHandler(scim.Config{
		Issuer: p.Issuer(), BaseURL: p.Issuer() + "/scim/v2/", Tenants: tenants, Directory: directory, Revoker: p, Logger: p.Config.Logger,
	})))
	for _, name := range []string{"alice", "bob"} {
		p.tokens[name] = p.Client().SignIn(name)
		_, err := p.UpstreamToken(oauthmcp.NewContext(t.Context(), p.Call(p.tokens[name].AccessToken).Principal()), "chat")
		required, ok := errors.AsType[*oauthmcp.LinkRequiredError](err)
		if !ok {
			t.Fatalf("without a link: %v", err)
		}
		p.FollowLink(name, required.URL)
		p.users[name] = testkit.Decode[struct{ ID string }](p.scim("POST", "Users", `{"userName":"`+name+`@acme.example"}`).OK()).ID
	}
	return p
}

func (p people) scim(method, path, body string) *testkit.Response {
	return p.Do(method, p.Issuer()+"/scim/v2/acme/"+path, body, "Authorization", "Bearer "+scimToken, "Content-Type", "application/scim+json")
}

// tablesNaming returns the tables in which someone who has no key can read the text.
func (p people) tablesNaming(text string) (tables []string) {
	for _, table := range p.schema.Strings(`SELECT tablename FROM pg_tables WHERE schemaname = current_schema`) {
		rows := strings.Join(p.schema.Strings(`SELECT t::text FROM `+table+` t`), "\n")
		if strings.Contains(rows, text) || strings.Contains(rows, fmt.Sprintf("%x", text)) {
			tables = append(tables, table)
		}
	}
	return tables
}

func TestExportingAPersonsData(t *testing.T) {
	p, alice := newPeople(t), oauthmcp.Selector{Subject: "alice"}
	grants, next, err := p.ListGrants(t.Context(), alice, "")
	if err != nil || next != "" || len(grants) != 1 || grants[0].Subject != "alice" || grants[0].Client.ID != testkit.DocumentURL {
		t.Errorf("her grants are %+v (%v)", grants, err)
	}
	links, next, err := p.ListLinks(t.Context(), alice, "")
	if err != nil || next != "" || len(links) != 1 || links[0].Subject != "alice" || links[0].Provider != "chat" {
		t.Errorf("her links are %+v (%v)", links, err)
	}
	if user := p.scim("GET", "Users/"+p.users["alice"], "").OK().Body; !strings.Contains(user, "alice@acme.example") {
		t.Errorf("her SCIM user is %s", user)
	}
}

func TestErasingAPerson(t *testing.T) {
	p, alice := newPeople(t), oauthmcp.Selector{Subject: "alice"}
	p.Client().Code("alice") // a grant that is still pending
	if got := fmt.Sprint(p.tablesNaming("alice")); got != "[oauthmcp_entries]" {
		t.Fatalf("her name can be read in %s, and the manual says only in the directory", got)
	}

	links, _, err := p.ListLinks(t.Context(), alice, "")
	expect.NoError(t, err)
	for _, link := range links {
		expect.NoError(t, p.RevokeLink(t.Context(), link.ID))
	}
	expect.NoError(t, p.RevokeGrants(t.Context(), alice))
	p.scim("DELETE", "Users/"+p.users["alice"], "").OK()

	if got := p.tablesNaming("alice"); got != nil {
		t.Errorf("her name can still be read in %s", got)
	}
	if rows := p.schema.Strings(`SELECT id FROM oauthmcp_grants WHERE id <> '` + grant.KeyRecordID + `'`); len(rows) != 2 {
		t.Errorf("%d sealed records are left, want bob's grant and his link", len(rows))
	}
	p.Call(p.tokens["alice"].AccessToken).Fails(401, "invalid_token")
	p.Call(p.tokens["bob"].AccessToken).OK()
	p.scim("GET", "Users/"+p.users["bob"], "").OK()
}

func TestExportingAndErasingWhatOpenIDDevicesAndExchangesKeep(t *testing.T) {
	const name, email = "Alice Liddell", "alice@wonderland.example"
	schema, open, _ := postgresAt(t)
	p := people{schema: schema, Server: testkit.New(t, on(open()), testkit.DeviceFlow, testkit.WithDPoP, testkit.WithResourceServer, func(c *oauthmcp.Config) {
		login := c.Authenticator
		c.OpenID = &oauthmcp.OpenID{}
		c.Authenticator = oauthmcp.AuthenticatorFunc(func(w http.ResponseWriter, r *http.Request, in oauthmcp.SignIn) (oauthmcp.User, error) {
			user, err := login.Authenticate(w, r, in)
			user.Name, user.Email = name, email
			return user, err
		})
	})}
	app, key, alice := p.DeviceClient(), testkit.NewProofKey(), oauthmcp.Selector{Subject: "alice"}
	tokens := app.Redeem(app.Code("alice", "resource", testkit.Resource, "scope", "notes:read openid email profile"), "resource", testkit.Resource).OK()
	p.ResourceServer().Exchange(tokens.AccessToken).OK()
	device := app.With(key).StartDevice().Allow("alice")
	device.Poll().OK()
	for _, text := range []string{"alice", name, email, key.Thumbprint(), device.UserCode} {
		if got := p.tablesNaming(text); got != nil {
			t.Errorf("%s can be read in %s", text, got)
		}
	}

	if grants, _, err := p.ListGrants(t.Context(), alice, ""); len(grants) != 2 {
		t.Errorf("her grants are %+v (%v), want the browser's and the device's", grants, err)
	}
	shared := fmt.Sprint(expect.Value(p.ListConnections(t.Context(), alice, "")).Applications[0].Permissions)
	if !strings.Contains(shared, name) || !strings.Contains(shared, email) {
		t.Errorf("the export lacks her name or her address: %s", shared)
	}

	expect.NoError(t, p.RevokeGrants(t.Context(), alice))
	if rows := schema.Strings(`SELECT id FROM oauthmcp_grants WHERE id <> '` + grant.KeyRecordID + `'`); len(rows) != 1 {
		t.Errorf("%d sealed records are left, want only the count of her user codes", len(rows))
	}
}
