//go:build unix

package main

import (
	"fmt"
	"testing"
)

// New refuses some pairs of settings, and no flags may make one.
func TestTheFlagsWorkTogether(t *testing.T) {
	const secret, deviceCode = "a secret that is long enough", "urn:ietf:params:oauth:grant-type:device_code"
	idp := serveIdP(t)
	tenants := writeFile(t, fmt.Sprintf(`{"tenants": [{"id": "acme", "contract": {"managed_authorization": true},
		"identity_providers": [{"issuer": %q}], "access": [{"everyone": true, "scopes": ["notes:read"]}]}]}`, idp.Issuer))
	clients := writeFile(t, fmt.Sprintf(`[
		{"id": "cli", "grant_types": [%q]},
		{"id": "server", "secret": %q, "introspects": true, "exchanges": true},
		{"id": "job", "workload": {"issuer": %q, "subject": "main"}}]`, deviceCode, secret, serveIdP(t).Issuer))
	p := start(t, nil, "-demo-login", "-device-flow", "-dpop", "-openid", "-languages", "-archive", "-public-discovery",
		"-allow-scheme", "jotter", "-allow-loopback-fetch", "-tenants", tenants, "-clients", clients, "-trust-issuer", serveIdP(t).Issuer)

	registered := p.register(`"grant_types":["`+deviceCode+`"],"token_endpoint_auth_method":"none"`).want(201, "").ClientID
	for _, client := range []string{"cli", registered} {
		p.postForm("/oauth/device-authorization", "client_id", client, "resource", p.url+"/mcp").want(200, "user_code")
	}
}
