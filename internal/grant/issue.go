package grant

import (
	"context"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/token"
)

// Issued is the outcome of every way of getting a token.
type Issued struct {
	Grant                     *Grant
	AccessToken, RefreshToken string
	ExpiresIn                 time.Duration
	Scope                     string
	// Superseded is set if a refresh token was honoured in its grace.
	Superseded bool
	// MovedIn is set at the first rotation of an [OldToken].
	MovedIn bool
}

// Issue makes a grant that needs no code and lives as long as its one access
// token.
func (m *Manager) Issue(ctx context.Context, g *Grant) (Issued, error) {
	now, secret := time.Now().UnixMilli(), token.NewSecret()
	g.ID, g.CreatedAt, g.generation = secret.GrantID().String(), now, 1
	g.Cap(m.MaxAge)
	g.extend(now, m.accessTTL(g))
	if err := m.create(ctx, g); err != nil {
		return Issued{}, err
	}
	return m.mint(g, secret, g.Scope, now), nil
}

func (m *Manager) accessTTL(g *Grant) time.Duration {
	if g.TenantAccessTTL > 0 { // the record of keys counts on no token outliving RefreshIdle
		return min(max(g.TenantAccessTTL, time.Second), m.RefreshIdle)
	}
	if g.Person.Tenant != "" {
		return m.EnterpriseAccessTTL
	}
	return m.AccessTTL
}

// renew gives g the life that it has after a redemption or a rotation.
func (m *Manager) renew(g *Grant, now int64) {
	if g.Client.MayRefresh {
		g.extend(now, m.RefreshIdle)
	} else {
		g.extend(now, m.accessTTL(g))
	}
}

// prolong is [Manager.Update] for a change that lengthens a grant's life. If the presented token
// expired during the request, the grant may have too, and a revocation in that moment would have
// found nothing to delete. So then the write must not give anyone tokens.
func (m *Manager) prolong(ctx context.Context, p Presented, change func(*Grant) bool) (*Grant, error) {
	if err := m.recordKey(ctx, p.Grant); err != nil {
		return nil, err
	}
	g, err := m.updateBound(ctx, p, change)
	if err == nil && time.Now().UnixMilli() >= p.token.ExpiresAt {
		return nil, expiredError("")
	}
	return g, err
}

// mint writes the tokens of g's current generation.
func (m *Manager) mint(g *Grant, secret token.Secret, scope string, now int64) Issued {
	access := token.Token{
		Kind: token.Access, Secret: secret, Generation: g.generation,
		ExpiresAt: min(now+m.accessTTL(g).Milliseconds(), g.ExpiresAt),
	}
	if scope != g.Scope {
		access.Scope = scope
	}
	issued := Issued{
		Grant:       g,
		AccessToken: token.Encode(m.Keys, access),
		ExpiresIn:   time.Duration(access.ExpiresAt-now) * time.Millisecond,
		Scope:       scope,
	}
	if g.Client.MayRefresh {
		issued.RefreshToken = token.Encode(m.Keys, token.Token{
			Kind: token.Refresh, Secret: secret, Generation: g.generation, ExpiresAt: g.ExpiresAt,
		})
	}
	return issued
}
