package enterprise_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
)

func TestAnEmptyRestrictionIsAMistake(t *testing.T) {
	for _, c := range []struct{ tenant, provider, rule, want string }{
		{},
		{tenant: `,"clients":null`, provider: `,"tenant":null`, rule: `,"resources":null`},
		{tenant: `,"clients":["agent"]`, provider: `,"tenant":"east"`, rule: `,"resources":["https://mcp.example.com/mcp"]`},
		{tenant: `,"clients":[]`, want: "tenants[0].clients: is empty: fill it in, or leave it out"},
		{rule: `,"resources":[ ]`, want: "tenants[0].access[0].resources: is empty: fill it in, or leave it out"},
		{provider: `,"tenant":" "`, want: "tenants[0].identity_providers[0].tenant: is empty: fill it in, or leave it out"},
	} {
		path := filepath.Join(t.TempDir(), "tenants.json")
		text := `{"tenants":[{"id":"acme","identity_providers":[{"issuer":"https://idp.example"` + c.provider + `}],
			"access":[{"everyone":true` + c.rule + `}]` + c.tenant + `}]}`
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := enterprise.LoadTenants(path)
		if (err != nil) != (c.want != "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", text, err, c.want)
		}
	}
}

func TestASharedIssuerNeedsATenantClaim(t *testing.T) {
	const personal, entra = "9188040d-6c67-4c5b-b112-36a304b66dad", "https://login.microsoftonline.com/"
	for _, c := range []struct{ issuer, claim, want string }{
		{"https://accounts.google.com", "acme.example", ""},
		{"https://accounts.google.com", "", `set "tenant"`},
		{"https://github.com/login/oauth", "", `set "tenant"`},
		{"https://gitlab.com", "", `set "tenant"`},
		{"https://gitlab.acme.example", "", ""},
		{"https://token.actions.githubusercontent.com", "", `set "tenant"`},
		{"https://token.actions.githubusercontent.com/acme", "", ""},
		{entra + "11111111-2222-3333-4444-555555555555/v2.0", "", ""},
		{entra + "common/v2.0", "", "DIRECTORY-ID"},
		{entra + personal + "/v2.0", personal, "DIRECTORY-ID"},
	} {
		path := filepath.Join(t.TempDir(), "tenants.json")
		claim := ""
		if c.claim != "" {
			claim = `,"tenant":"` + c.claim + `"`
		}
		text := `{"tenants":[{"id":"acme","identity_providers":[{"issuer":"` + c.issuer + `"` + claim + `}]}]}`
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, fromFile := enterprise.LoadTenants(path)
		_, fromGo := enterprise.Static(enterprise.Tenant{ID: "acme", IdentityProviders: []enterprise.IdentityProvider{{Issuer: c.issuer, Tenant: c.claim}}})
		for _, err := range []error{fromFile, fromGo} {
			if (err != nil) != (c.want != "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("%+v: got %v", c, err)
			}
		}
	}
}
