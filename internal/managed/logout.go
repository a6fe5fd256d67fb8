package managed

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/gooauthmcp/go-oauthmcp/internal/assertion"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/digest"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
)

// maxLogoutAge is how long a logout token without an exp is good for. Back-Channel Logout 1.0
// asked for none until its errata, and providers still leave it out.
const maxLogoutAge = 5 * time.Minute

// VerifyLogout checks an OpenID Connect back-channel logout token.
func (a *Authority) VerifyLogout(ctx context.Context, raw string) (Order, error) {
	t, sid, err := parseLogout(raw)
	if err != nil {
		return Order{}, refuse(catalog.InvalidLogoutToken, err)
	}
	trusted, err := a.signer(ctx, t, t.Audience[0], catalog.InvalidLogoutToken)
	if err != nil {
		return Order{}, err
	}
	order := Order{Tenant: trusted.tenant.ID, Names: Names{a, trusted.tenant}, IssuedAt: t.IssuedAt.Time()}
	if !trusted.provider.BackchannelLogout {
		return order, refuse(catalog.InvalidLogoutToken, errors.New("back-channel logout is off for this identity provider"))
	}
	person := grant.Person{Tenant: order.Tenant, Issuer: t.Issuer, Subject: t.Subject}
	if t.Subject == "" {
		// Beside a sub it would find nobody more, and leave a cutoff for every session.
		person.SessionID = sid
	}
	order.People = []grant.Person{person}
	order.ReplayKey, order.RememberUntil = digest.Of("logout", order.Tenant, string(t.Payload)), t.RememberUntil()
	return order, nil
}

// parseLogout checks all of Back-Channel Logout 1.0 §2.6 but the signature.
func parseLogout(raw string) (t *assertion.Token, sid string, err error) {
	t, err = assertion.Parse(raw)
	if err != nil {
		return nil, "", err
	}
	claims, err := assertion.Decode[struct {
		Events struct {
			Logout *struct{} `json:"http://schemas.openid.net/event/backchannel-logout"`
		} `json:"events"`
		Nonce *json.RawMessage `json:"nonce"`
	}](t.Payload)
	sid = SessionID(t.Payload)
	switch {
	case err != nil:
	case claims.Events.Logout == nil || claims.Nonce != nil:
		err = errors.New("it needs the logout event, and no nonce")
	case len(t.Audience) != 1 || t.Audience[0] == "":
		err = errors.New("its aud must be one client ID")
	case t.Issuer == "" || (t.Subject == "" && sid == "") || t.ID == "" || t.IssuedAt == nil || *t.IssuedAt <= 0:
		err = errors.New("it needs an iss, a sub or a sid, a jti and an iat")
	case len(t.Issuer) > maxClaimSize || len(t.Subject) > maxClaimSize:
		err = fmt.Errorf("its iss or sub is over the limit of %d bytes", maxClaimSize)
	default:
		err = checkLogoutTimes(t)
	}
	return t, sid, cmp.Or(checkType(t, "logout+jwt"), err)
}

// checkLogoutTimes gives a token that has no exp the one that its iat implies.
func checkLogoutTimes(t *assertion.Token) error {
	now := time.Now()
	if t.Expiry == nil {
		end := t.IssuedAt.Time().Add(maxLogoutAge)
		if now.After(end) {
			return errors.New("it has no exp, and its iat is over 5 minutes old")
		}
		t.Expiry = jwt.NewNumericDate(end)
	}
	return t.CheckTimes(now)
}

// SessionID returns the sid claim of a token's payload (Back-Channel Logout 1.0 §2.4). Anything
// but a string within the limit on claims is none.
func SessionID(payload json.RawMessage) (sid string) {
	var c claims
	if json.Unmarshal(payload, &c) != nil || json.Unmarshal(c["sid"], &sid) != nil || len(sid) > maxClaimSize {
		return ""
	}
	return sid
}
