package openid

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
)

// idTokenLife is short, because a client checks an ID token on arrival, and nothing can revoke it.
const idTokenLife = 10 * time.Minute

// An idToken is the payload of an ID token (Core §2). Times are in Unix seconds.
type idToken struct {
	Issuer string `json:"iss"`
	Claims
	Audience  string `json:"aud"`
	IssuedAt  int64  `json:"iat"`
	ExpiresAt int64  `json:"exp"`
	AuthTime  int64  `json:"auth_time,omitempty"`
	Nonce     string `json:"nonce,omitempty"`
}

// IDToken signs an ID token for a grant's client. Any error is an outage.
func (p *Provider) IDToken(ctx context.Context, g *grant.Grant, scopes []string, nonce string) (string, error) {
	now := time.Now()
	payload, err := json.Marshal(idToken{
		Issuer: p.issuer, Claims: p.Claims(g, scopes), Audience: g.Client.ID,
		IssuedAt: now.Unix(), ExpiresAt: now.Add(idTokenLife).Unix(), AuthTime: time.UnixMilli(g.OpenID.SignedInAt).Unix(), Nonce: nonce,
	})
	if err != nil {
		return "", err
	}
	signed, err := call.Ask(ctx, observe.Signer, p.timeout, func(context.Context) (*jose.JSONWebSignature, error) { return p.signer.Sign(payload) })
	if err != nil {
		return "", fmt.Errorf("signing an ID token: %w", err)
	}
	return signed.CompactSerialize()
}

// HintedSubject returns the sub of an id_token_hint. That must be an ID token of this issuer's, but
// may have expired (Core §3.1.2.2).
func (p *Provider) HintedSubject(hint string) (string, error) {
	signed, err := jose.ParseSignedCompact(hint, p.Algorithms())
	if err != nil {
		return "", errors.New("it is not a JWT with an algorithm that this server uses")
	}
	payload, err := signed.Verify(p.KeySet())
	if err != nil {
		return "", errors.New("it is not signed by a key that this server publishes")
	}
	// A host may use its Signer for other things too.
	var t idToken
	if json.Unmarshal(payload, &t) != nil || withoutFinalSlash(t.Issuer) != withoutFinalSlash(p.issuer) || t.Subject == "" || signed.Signatures[0].Protected.ExtraHeaders[jose.HeaderType] != "JWT" {
		return "", errors.New("it is not an ID token of this issuer's")
	}
	return t.Subject, nil
}
