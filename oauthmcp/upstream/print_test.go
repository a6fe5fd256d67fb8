package upstream_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
)

func TestPrintingAProviderShowsNoSecret(t *testing.T) {
	const secret = "the-client-secret"
	github, err := upstream.GitHub(upstream.App{ClientID: "notes", ClientSecret: secret})
	if err != nil {
		t.Fatal(err)
	}
	oidc, err := upstream.OIDC(upstream.OIDCConfig{ID: "sso", Issuer: "https://sso.example", ClientID: "notes", ClientSecret: secret})
	if err != nil {
		t.Fatal(err)
	}
	if text := fmt.Sprintf("%v %+v %v %+v", github, github, oidc, oidc); strings.Contains(text, secret) {
		t.Errorf("the secret is in %s", text)
	}
}
