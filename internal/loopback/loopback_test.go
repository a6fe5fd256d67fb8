package loopback

import (
	"strings"
	"testing"
)

// The hosts are judged as text. None is resolved or dialled.
func TestPredicates(t *testing.T) {
	for _, tt := range []struct {
		hosts                string
		strict, is, possible bool
	}{
		{"localhost LocalHost 127.0.0.1 127.8.9.10 ::1 0:0:0:0:0:0:0:1", true, true, true},
		{"app.localhost A.B.LOCALHOST", false, true, true},
		{"localhost. app.localhost. localhost.localdomain ::ffff:127.0.0.1 ::1%lo 0.0.0.0 :: 127.1 2130706433 0x7f.0x1", false, false, true},
		{"example.com localhost.example 127.0.0.1.example notlocalhost localhoſt 128.0.0.1 ::2", false, false, false},
	} {
		for host := range strings.FieldsSeq(tt.hosts) {
			if Strict(host) != tt.strict || Is(host) != tt.is || Possible(host) != tt.possible {
				t.Errorf("%s: Strict %t, Is %t, Possible %t", host, Strict(host), Is(host), Possible(host))
			}
		}
	}
}
