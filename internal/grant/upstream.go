package grant

import (
	"context"
	"time"
)

// ThroughProvider reports whether the person signed in at a provider. An older grant names its
// provider only if that gave a token, but has a redirect URI, which a grant for an ID-JAG lacks.
func (g *Grant) ThroughProvider() bool {
	return g.Upstream.Provider != "" || (g.Person.Issuer != "" && g.Client.Redirect != "")
}

// StartUnconfirmed starts the clock of an older grant that has neither a time of confirmation nor
// an upstream refresh token to get one with. It updates g.
func (m *Manager) StartUnconfirmed(ctx context.Context, g *Grant) error {
	started, err := m.Update(ctx, g, func(next *Grant) bool {
		unset := next.Upstream.ConfirmedAt == 0
		next.Upstream.ConfirmedAt = time.Now().UnixMilli()
		return unset
	})
	if err != nil {
		return err
	}
	*g = *started
	return nil
}
