package faults

import (
	"testing"
	"time"
)

func TestConfirmation(t *testing.T) {
	const confirmEvery, lease = 12 * time.Hour, 4 * callTimeout
	sweep(t, flow{
		name: "at a refresh", exceptions: []exception{lostProviderRefresh.endingIn("invalid_refresh_token")},
		prepare: func(w *world) attempt {
			c := w.Client()
			tokens := c.SignIn("")
			time.Sleep(confirmEvery)
			return attempt{
				send: func() result {
					r := w.answered(c.Refresh(tokens.RefreshToken))
					r.wait = max(r.wait, lease) // a fault can leave one behind, and until it runs out the answer is 503
					return r
				},
				startOver: func() { w.works(c, c.SignIn("")) },
				check: func(r result) {
					// The next confirmation needs the provider's new refresh token.
					time.Sleep(confirmEvery)
					w.works(c, c.Refresh(r.RefreshToken).OK())
				},
			}
		},
	})
}
