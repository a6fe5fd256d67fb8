package grant

import (
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
	"github.com/gooauthmcp/go-oauthmcp/internal/token"
)

// CauseOfForgery says, for the operator, why text is not a genuine token.
func (m *Manager) CauseOfForgery(kind token.Kind, text string) observe.Cause {
	if claim, ok := token.Unverified(kind, text); ok && !m.Keys.Has(claim.Key) {
		return observe.UnknownKey
	}
	return observe.Malformed
}

func (m *Manager) notGenuine(kind token.Kind, text string) error {
	return &goneError{why: whyNotGenuine, cause: m.CauseOfForgery(kind, text)}
}
