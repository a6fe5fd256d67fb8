package managed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/assertion"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/digest"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/strictjson"
)

// An Assertion is a verified ID-JAG.
type Assertion struct {
	Member
	IssuedAt      time.Time
	EmailVerified bool
	// AllowsPublicClient is set if a client that has not authenticated may redeem it.
	AllowsPublicClient bool
	// Scope is nil if the assertion does not limit it, and Resources likewise.
	Scope     *string
	Resources []string
	// DPoPKey is the thumbprint of the key that it is bound to, if any.
	DPoPKey string
	// ReplayKey identifies the assertion until RememberUntil.
	ReplayKey     string
	RememberUntil time.Time
	Claims        json.RawMessage
}

type idJAGClaims struct {
	ClientID string  `json:"client_id"`
	Tenant   string  `json:"tenant"`
	Email    string  `json:"email"`
	Scope    *string `json:"scope"`
	// EmailVerified is raw so that a provider's quoted "true" does not spoil the assertion.
	EmailVerified json.RawMessage `json:"email_verified"`
	// Resource is a string or a list, like aud.
	Resource             *jwt.Audience    `json:"resource"`
	Confirmation         strictjson.Value `json:"cnf"`
	AuthorizationDetails *json.RawMessage `json:"authorization_details"`
}

// VerifyAssertion checks an ID-JAG that clientID presents. It decides nothing about
// access: that is for [Authority.Decide].
func (a *Authority) VerifyAssertion(ctx context.Context, raw, clientID string) (Assertion, error) {
	t, claims, err := a.parseAssertion(raw, clientID)
	if err != nil {
		return Assertion{}, refuse(catalog.InvalidAssertion, err)
	}
	key, err := assertion.DPoPKey(claims.Confirmation)
	if err != nil {
		return Assertion{}, refuse(catalog.InvalidAssertion, err)
	}
	trusted, err := a.resolve(ctx, enterprise.TenantQuery{Issuer: t.Issuer, Tenant: claims.Tenant})
	if err != nil {
		return Assertion{}, err
	}
	if err := a.verify(ctx, trusted.provider, t); errors.Is(err, errSignature) {
		return Assertion{}, refuse(catalog.InvalidAssertion, err)
	} else if err != nil {
		return Assertion{}, err
	}

	person := grant.Person{Issuer: t.Issuer, Subject: t.Subject, Organization: claims.Tenant, Email: claims.Email}
	verified := Assertion{
		Member:             a.member(trusted, person, t.Payload),
		IssuedAt:           t.IssuedAt.Time(),
		EmailVerified:      claims.Email != "" && string(claims.EmailVerified) == "true",
		AllowsPublicClient: trusted.provider.AllowPublicClients,
		Scope:              claims.Scope,
		DPoPKey:            key,
		ReplayKey:          digest.Of("id-jag", trusted.tenant.ID, t.Issuer, t.ID),
		RememberUntil:      t.RememberUntil(),
		Claims:             t.Payload,
	}
	if claims.Resource != nil {
		verified.Resources = append([]string{}, *claims.Resource...)
	}
	return verified, nil
}

func (a *Authority) parseAssertion(raw, clientID string) (*assertion.Token, idJAGClaims, error) {
	t, err := assertion.Parse(raw)
	if err != nil {
		return nil, idJAGClaims{}, err
	}
	claims, err := assertion.Decode[idJAGClaims](t.Payload)
	switch {
	case err != nil:
	case t.Type != assertion.TypeIDJAG:
		err = errors.New("its typ must be oauth-id-jag+jwt")
	case claims.ClientID != clientID:
		err = errors.New("its client_id is not the client that presents it")
	case claims.AuthorizationDetails != nil:
		err = errors.New("authorization_details is not supported")
	case len(claims.Email) > maxClaimSize || len(claims.Tenant) > maxClaimSize:
		err = fmt.Errorf("its email or tenant is over the limit of %d bytes", maxClaimSize)
	default:
		if err = t.CheckAudience(a.Audience); err == nil {
			err = checkCommon(t)
		}
	}
	return t, claims, err
}
