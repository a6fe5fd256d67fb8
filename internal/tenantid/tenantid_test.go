package tenantid

import (
	"strings"
	"testing"
)

func TestValid(t *testing.T) {
	for _, id := range []string{"a", "Acme-2.eu_1", "...", strings.Repeat("a", 64)} {
		if !Valid(id) {
			t.Errorf("%q is refused", id)
		}
	}
	for _, id := range []string{"", ".", "..", "a b", "a/b", "a:b", "é", "a\n", strings.Repeat("a", 65)} {
		if Valid(id) {
			t.Errorf("%q is accepted", id)
		}
	}
}
