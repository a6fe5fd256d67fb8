package grant

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/digest"
	"github.com/gooauthmcp/go-oauthmcp/internal/once"
	"github.com/gooauthmcp/go-oauthmcp/internal/seal"
	"github.com/gooauthmcp/go-oauthmcp/internal/token"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// An OldToken is a refresh token of the server that this one has replaced. It can make one grant,
// ever, and is then that grant's first refresh token, to be rotated like any other.
//
// The grant's secret is derived from the old token and a random attempt ID. The grant is created
// first, and then the ID is committed by a mark that never expires. Whoever finds the mark derives
// the same secret and creates nothing, so races and retries converge, and a grant that has ended
// stays ended. No key takes part, so neither does a rotation of keys free the old token.
type OldToken string

// markID is the same for the spellings that a database may take for one token, as MySQL does by
// default. The secret is not, so only the first of them has a grant.
func (t OldToken) markID() string {
	return digest.Of("old refresh token", withoutSignature(strings.ToLower(strings.Trim(string(t), " ="))))
}

// withoutSignature returns what all the spellings of a lowercased JWT share, and any other token as
// it is. Its holder can respell an ECDSA signature, and the spare bits in each part's last character.
func withoutSignature(text string) string {
	parts := strings.Split(text, ".")
	if len(parts) < 3 || !strings.HasPrefix(text, "eyj") { // the base64 of a JSON object's start
		return text
	}
	parts = parts[:len(parts)-1]
	for i, part := range parts {
		part = strings.TrimRight(part, "=")
		parts[i] = part[:max(len(part)-1, 0)]
	}
	return strings.Join(parts, ".")
}

func (t OldToken) secret(attempt int64) token.Secret {
	mac := hmac.New(sha256.New, []byte(t))
	_, _ = fmt.Fprintf(mac, "moved-in grant %d", attempt)
	return token.Secret(mac.Sum(nil))
}

// HasMovedIn reports whether the grant was made from an [OldToken].
func (g *Grant) HasMovedIn() bool { return g.OldSignInAt != 0 }

// CommittedAttempt returns the attempt ID that has spent an old token, or zero if none has.
func (m *Manager) CommittedAttempt(ctx context.Context, old OldToken) (int64, error) {
	marks, err := m.readMarks(ctx, []string{old.markID()})
	if err != nil {
		return 0, err
	}
	return marks[0], nil
}

// MoveIn tries to make g the grant of an old token, and returns the attempt ID that has won.
// The grant is pending until its first rotation, so one that a crash leaves behind is never listed.
func (m *Manager) MoveIn(ctx context.Context, old OldToken, g *Grant) (int64, error) {
	now, mine := time.Now().UnixMilli(), once.NewAttempt()
	g.ID, g.CreatedAt, g.Client.MayRefresh = old.secret(mine).GrantID().String(), now, true
	g.Cap(m.MaxAge)
	m.renew(g, now)
	if err := m.create(ctx, g); err != nil {
		return 0, err
	}
	// After an error the grant stays, because the mark may yet land.
	winner, err := once.Claim(ctx, m.Store, m.key(old.markID()), mine, time.Time{})
	if err == nil && winner != mine {
		_ = m.Delete(ctx, g.ID) // only tidying: nobody will ever hold its tokens
	}
	return winner, err
}

// SpendOld keeps an old token from making a grant. It returns the attempt ID that has won, which
// has a grant only if it is another caller's.
func (m *Manager) SpendOld(ctx context.Context, old OldToken) (int64, error) {
	return once.Claim(ctx, m.Store, m.key(old.markID()), once.NewAttempt(), time.Time{})
}

// OpenOld is [Manager.Open] for an old token that an attempt has spent.
func (m *Manager) OpenOld(ctx context.Context, old OldToken, attempt int64) (Presented, error) {
	secret := old.secret(attempt)
	id := secret.GrantID().String()
	row, err := m.Store.GetGrant(ctx, m.key(id))
	if errors.Is(err, storage.ErrNotFound) || (err == nil && !row.ExpiresAt.After(time.Now())) {
		return Presented{}, ErrGone
	} else if err != nil {
		return Presented{}, fmt.Errorf("reading a grant: %w", err)
	}
	if key, ok := seal.KeyOf(row.Data); ok && !m.Keys.Has(key) {
		return Presented{}, cmp.Or(m.checkMissingKey(ctx, key), ErrGone)
	}
	g, err := m.open(id, row)
	if err != nil {
		return Presented{}, err
	}
	first := token.Token{Kind: token.Refresh, Secret: secret, Generation: 1, ExpiresAt: g.ExpiresAt}
	return Presented{Grant: g, token: first, isOld: true}, nil
}

// checkMissingKey is [Manager.CheckUnknownKey] for the key of a live grant. It returns nil if the
// host has retired that key, which has ended the grant's own tokens too.
func (m *Manager) checkMissingKey(ctx context.Context, key seal.KeyID) error {
	if m.KeyCheck == nil || slices.Contains(m.KeyCheck.revoked, key) {
		return nil
	}
	r, err := m.recentKeyRecord(ctx, time.Now())
	if err != nil {
		return err
	}
	if state := r.state(key); state != keyReplaced && state != keyDropped {
		return m.lacksKeys(key)
	}
	return m.checkKeys(r)
}
