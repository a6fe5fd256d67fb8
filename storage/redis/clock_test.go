package redis

import (
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

func TestDatabaseTimeIsTheServers(t *testing.T) {
	onEachEngine(t, func(t *testing.T, open engine) {
		theirs, err := open(nil).DatabaseTime(t.Context())
		expect.NoError(t, err)
		if off := time.Since(theirs).Abs(); off > time.Minute {
			t.Errorf("it is %v, which is %v from now", theirs, off)
		}
	})
}
