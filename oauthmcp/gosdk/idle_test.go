package gosdk_test

import (
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/sdkadapter"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// It leaves out the SDK, in which so many sessions would take seconds.
func TestAFloodOfSessionsEndsOnlyIdleAnonymousOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sessions := sdkadapter.IdleSessions{Timeout: time.Hour}
		stranger, alice := t.Context(), oauthmcp.NewContext(t.Context(), oauthmcp.Principal{Subject: "alice"})
		var mu sync.Mutex
		var ended []string
		end := func(id string) func() {
			return func() {
				mu.Lock()
				defer mu.Unlock()
				ended = append(ended, id)
			}
		}
		sessions.Opened(alice, "alice's", end("alice's"))
		for _, id := range []string{"signed in later", "listening", "used again", "oldest"} {
			sessions.Opened(stranger, id, end(id))
		}
		sessions.Use(alice, "signed in later", nil)()
		defer sessions.Use(stranger, "listening", nil)()
		sessions.Use(stranger, "used again", nil)()

		for i := range 9_999 {
			sessions.Opened(stranger, strconv.Itoa(i), end("flood"))
		}
		if synctest.Wait(); !slices.Equal(ended, []string{"oldest"}) {
			t.Errorf("these were ended: %q", ended)
		}
	})
}
