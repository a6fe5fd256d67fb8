package enterprise_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
)

func TestTimesOfConfirmation(t *testing.T) {
	load := func(members string) ([]enterprise.Tenant, error) {
		path := filepath.Join(t.TempDir(), "tenants.json")
		text := `{"tenants":[{"id":"acme","identity_providers":[{"issuer":"https://idp.example"}],` + members + `}]}`
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return enterprise.LoadTenants(path)
	}
	tenants, err := load(`"confirm_every":"90m","max_unconfirmed":"168h"`)
	if err != nil || tenants[0].ConfirmEvery != 90*time.Minute || tenants[0].MaxUnconfirmed != 168*time.Hour {
		t.Fatalf("got %+v, %v", tenants, err)
	}
	for _, value := range []string{`12`, `"12"`, `"7d"`, `"0s"`, `"-1h"`} {
		if _, err := load(`"confirm_every":` + value); err == nil || !strings.Contains(err.Error(), `confirm_every: must be a length of time`) {
			t.Errorf("%s: %v", value, err)
		}
	}
	tenants[0].MaxUnconfirmed = -time.Hour
	if _, err := enterprise.Static(tenants...); err == nil || !strings.Contains(err.Error(), "max_unconfirmed: is negative") {
		t.Errorf("got %v", err)
	}
}
