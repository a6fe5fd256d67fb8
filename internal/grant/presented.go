package grant

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/token"
)

// Presented is a genuine code or token that a request has presented, with its grant.
type Presented struct {
	Grant *Grant
	// ProvenKey is the thumbprint of the key that signed the request's DPoP proof, if any.
	ProvenKey string
	// SenderConstrained is set by the caller if the grant's refresh tokens work only with a proof,
	// which this request has given. Reuse is then no sign of theft (RFC 9700 §4.14.2).
	SenderConstrained bool

	token token.Token
	// isOld is set if token stands in for an [OldToken].
	isOld bool
}

// Scope returns an access token's, with spaces between the names.
func (p Presented) Scope() string { return cmp.Or(p.token.Scope, p.Grant.Scope) }

// Open returns the grant of a code or a token, or [ErrGone] if the text is forged, expired or
// revoked. Text that is not genuine costs no call to the store, but see [Manager.CheckUnknownKey].
func (m *Manager) Open(ctx context.Context, kind token.Kind, text string) (Presented, error) {
	return m.openToken(ctx, kind, text, false)
}

// OpenWithProof is [Manager.Open] for a request whose client authenticates. Some such clients
// never adopt a new refresh token, so one that is useless without the proof lasts as long as its grant.
func (m *Manager) OpenWithProof(ctx context.Context, kind token.Kind, text string) (Presented, error) {
	return m.openToken(ctx, kind, text, kind == token.Refresh)
}

func (m *Manager) openToken(ctx context.Context, kind token.Kind, text string, mayOutlast bool) (Presented, error) {
	t, ok := m.Decode(kind, text, time.Now())
	if !ok && t.ExpiresAt == 0 {
		return Presented{}, cmp.Or(m.CheckUnknownKey(ctx, kind, text), m.notGenuine(kind, text))
	}
	id := t.Secret.GrantID().String()
	if !ok && !mayOutlast {
		return Presented{}, expiredError(id)
	}
	g, err := m.Load(ctx, id)
	switch {
	case err == nil && mayOutlast && g.Client.MustAuthenticate:
		t.ExpiresAt = max(t.ExpiresAt, g.ExpiresAt)
	case !ok && (err == nil || errors.Is(err, ErrGone)):
		return Presented{}, expiredError(id)
	case errors.Is(err, ErrGone):
		err = deletedError(id)
	}
	return Presented{Grant: g, token: t}, err
}

// Decode reports whether a token is genuine and unexpired. It returns an expired one too, and the zero
// token for any other text. It reads nothing from the store.
func (m *Manager) Decode(kind token.Kind, text string, now time.Time) (token.Token, bool) {
	t, ok := token.Decode(m.Keys, kind, text)
	if !ok {
		return token.Token{}, false
	}
	return t, now.UnixMilli() < t.ExpiresAt
}

// A TheftError means that a code or a refresh token came back so long after it was used that
// two parties must hold it, and that its grant has been revoked.
type TheftError struct{ Refusal *catalog.Entry }

func (e *TheftError) Error() string { return e.Unwrap().Error() }

// Unwrap returns the answer for the client.
func (e *TheftError) Unwrap() error { return e.Refusal.Withf("Its grant has been revoked.") }

// revokeStolen ends a grant, and returns a [*TheftError] unless the store failed.
func (m *Manager) revokeStolen(ctx context.Context, g *Grant, refusal *catalog.Entry) error {
	if err := m.Delete(ctx, g.ID); err != nil {
		return fmt.Errorf("revoking a grant after %s: %w", refusal.ID, err)
	}
	return &TheftError{refusal}
}
