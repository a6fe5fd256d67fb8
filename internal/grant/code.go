package grant

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/once"
	"github.com/gooauthmcp/go-oauthmcp/internal/seal"
	"github.com/gooauthmcp/go-oauthmcp/internal/token"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// codeLife is half of the most that RFC 6749 §4.1.2 recommends.
const codeLife = 5 * time.Minute

// replayLeeway is how long a repeated code is taken for the client's own retry.
// After that it is taken for theft.
const replayLeeway = 10 * time.Second

// A Challenge is the SHA-256 of a PKCE verifier.
type Challenge [sha256.Size]byte

// Approve stores g as pending, and returns the code that redeems it.
func (m *Manager) Approve(ctx context.Context, g *Grant, challenge Challenge) (code string, err error) {
	now, secret := time.Now().UnixMilli(), token.NewSecret()
	g.ID, g.CreatedAt = secret.GrantID().String(), now
	g.Cap(m.MaxAge)
	g.extend(now, codeLife)
	if err := m.create(ctx, g); err != nil {
		return "", err
	}
	err = m.Store.CreateCode(ctx, storage.Code{
		Key:       m.key(g.ID),
		ExpiresAt: time.UnixMilli(g.ExpiresAt),
		Data:      m.Keys.Seal(seal.Code, g.ID, challenge[:]),
	})
	if err != nil && !errors.Is(err, storage.ErrConflict) {
		return "", fmt.Errorf("creating a code: %w", err)
	}
	return token.Encode(m.Keys, token.Token{Kind: token.Code, Secret: secret, ExpiresAt: g.ExpiresAt}), nil
}

// CheckCode checks the PKCE verifier, and then that the code is unused. A code that was used
// more than replayLeeway ago revokes its grant (RFC 6749 §4.1.2), with a [*TheftError]. The
// verifier comes first, so that someone who has only seen the code cannot cause that.
func (m *Manager) CheckCode(ctx context.Context, p Presented, verifier string) error {
	id := p.Grant.ID
	code, err := m.Store.GetCode(ctx, m.key(id))
	if errors.Is(err, storage.ErrNotFound) {
		return ErrGone
	} else if err != nil {
		return fmt.Errorf("reading a code: %w", err)
	}
	challenge, err := m.Keys.Open(seal.Code, id, code.Data)
	if err != nil {
		return fmt.Errorf("unsealing a code: %w", err)
	}
	// RFC 7636 §4.6.
	if sum := sha256.Sum256([]byte(verifier)); !isVerifier(verifier) || subtle.ConstantTimeCompare(sum[:], challenge) != 1 {
		return catalog.InvalidCode.Withf("The code_verifier is not the 43 to 128 unreserved characters behind the code_challenge.")
	}
	switch {
	case code.Receipt == "":
		return nil
	case time.Since(once.Receipt(code.Receipt).Time()) <= replayLeeway:
		return catalog.CodeReplayed
	}
	return m.revokeStolen(ctx, p.Grant, catalog.CodeReplayed)
}

// isVerifier applies the grammar of RFC 7636 §4.1.
func isVerifier(s string) bool {
	for _, c := range []byte(s) {
		alphanumeric := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		if !alphanumeric && c != '-' && c != '.' && c != '_' && c != '~' {
			return false
		}
	}
	return 43 <= len(s) && len(s) <= 128
}

// Redeem activates a code's grant, and issues its first tokens for scope. Of all calls for one
// code, one succeeds. A client that authenticated now must do so at every refresh.
func (m *Manager) Redeem(ctx context.Context, p Presented, scope string, authenticated bool) (Issued, error) {
	// Activating is harmless until somebody is handed tokens, so all racers may do it.
	now := time.Now().UnixMilli()
	g, err := m.prolong(ctx, p, func(g *Grant) bool {
		// A grant that cannot be refreshed must outlive the token of a retried redemption.
		if !g.Pending() && g.Client.MayRefresh && (g.Client.MustAuthenticate || !authenticated) {
			return false
		}
		g.generation = max(g.generation, 1)
		g.Client.MustAuthenticate = g.Client.MustAuthenticate || authenticated
		before := g.ExpiresAt
		m.renew(g, now)
		g.ExpiresAt = max(g.ExpiresAt, before)
		return true
	})
	if err != nil {
		return Issued{}, err
	}

	mine := once.NewReceipt()
	winner, err := once.Consume(ctx, m.Store, m.key(g.ID), mine)
	switch {
	case errors.Is(err, storage.ErrNotFound):
		return Issued{}, ErrGone
	case err != nil:
		return Issued{}, err
	case winner != mine:
		return Issued{}, catalog.CodeReplayed
	}
	return m.mint(g, p.token.Secret, scope, now), nil
}
