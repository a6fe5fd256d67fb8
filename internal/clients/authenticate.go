package clients

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/assertion"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/digest"
	"github.com/gooauthmcp/go-oauthmcp/internal/jwks"
	"github.com/gooauthmcp/go-oauthmcp/internal/once"
	"github.com/gooauthmcp/go-oauthmcp/internal/safehttp"
)

// Credentials are what a request says about its client.
type Credentials struct {
	ID string
	// Secrets are the readings of one secret: Basic may or may not be form-encoded.
	Secrets   []string
	Assertion *assertion.Token
}

// HasProof reports whether the request tries to prove the client's identity.
func (c Credentials) HasProof() bool { return len(c.Secrets) > 0 || c.Assertion != nil }

// Authenticate finds the client and checks its proof. A proof that is sent must
// hold, even for a client that need not have sent one.
func (r *Registry) Authenticate(ctx context.Context, cred Credentials) (*Client, error) {
	if _, configured := r.Configured[cred.ID]; len(cred.Secrets) > 0 && IsURL(cred.ID) && !configured {
		return nil, catalog.ClientAuthFailed.Withf("A client with a metadata document has no secret.")
	}
	c, err := r.Lookup(ctx, cred.ID)
	switch {
	case err != nil:
		return nil, err
	case cred.Assertion != nil:
		err = r.checkAssertion(ctx, c, cred.Assertion)
	case len(cred.Secrets) > 0:
		err = c.checkSecret(cred.Secrets)
	case !c.Public:
		err = catalog.ClientAuthFailed.Withf("It is not a public client, and sent no credentials.")
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Client) checkSecret(readings []string) error {
	if c.guesses != nil && c.guesses.Tokens() < 1 {
		return catalog.TooManyGuesses
	}
	for _, secret := range readings {
		sent := []byte(HashSecret(secret))
		for _, hash := range c.SecretHashes {
			if subtle.ConstantTimeCompare(sent, []byte(hash)) == 1 {
				return nil
			}
		}
	}
	if c.guesses != nil {
		c.guesses.Allow()
	}
	return catalog.ClientAuthFailed.Withf("The secret is wrong.")
}

func (r *Registry) checkAssertion(ctx context.Context, c *Client, t *assertion.Token) error {
	if err := r.checkClaims(c, t); err != nil {
		failure := catalog.ClientAuthFailed.Withf("The assertion is refused because %v.", err)
		if r.StrictAudience && t.CheckAudience(r.TokenEndpoints...) == nil {
			failure.Cause = errors.New("its aud is the token endpoint, which Config.StrictAudience refuses")
		}
		return failure
	}
	if err := r.checkSignature(ctx, c, t); errors.Is(err, jwks.ErrSignature) {
		return catalog.ClientAuthFailed.Withf("None of the client's keys verifies the assertion.")
	} else if err != nil {
		return fmt.Errorf("getting the client's keys: %w", err)
	}
	// The jti stays spent even if the request then fails: clients sign a new one.
	err := once.Spend(ctx, r.Store, r.Key(digest.Of("client assertion", c.ID(), t.ID)), t.RememberUntil())
	if errors.Is(err, once.ErrSpent) {
		return catalog.ClientAuthFailed.Withf("The assertion's jti has been used before.")
	}
	return err
}

func (r *Registry) checkClaims(c *Client, t *assertion.Token) error {
	switch {
	case t.Type != "" && t.Type != "jwt" && t.Type != "client-authentication+jwt":
		return errors.New("its typ is for another purpose")
	case t.Issuer != c.ID() || t.Subject != c.ID():
		return errors.New("its iss and sub must both be the client ID")
	case t.ID == "":
		return errors.New("it has no jti")
	}
	audiences := []string{r.Audience}
	if !r.StrictAudience {
		audiences = append(audiences, r.TokenEndpoints...)
	}
	if err := t.CheckAudience(audiences...); err != nil {
		return err
	}
	return t.CheckTimes(time.Now())
}

func (r *Registry) checkSignature(ctx context.Context, c *Client, t *assertion.Token) error {
	if c.JWKSURI != "" {
		if c.Kind == Preregistered { // the host chose this URL
			ctx = safehttp.WithReserve(ctx)
		}
		_, err := r.Keys.Verify(ctx, jwks.Source{URI: c.JWKSURI, NoRedirects: true}, t.JWS)
		return err
	}
	keys, err := jwks.ParseSet([]byte(c.JWKS))
	if err != nil {
		return jwks.ErrSignature
	}
	_, err = keys.Verify(t.JWS)
	return err
}
