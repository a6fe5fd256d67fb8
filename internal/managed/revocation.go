package managed

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/assertion"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/strictjson"
)

// An Order is an identity provider's verified word that access must end.
type Order struct {
	// Tenant is set once the signature is verified, even if the order is then refused.
	Tenant string
	// People have whichever of their names the identity provider gave, and Names finds the rest.
	People   []grant.Person
	Names    Names
	IssuedAt time.Time
	// RetryOn429 is set if the sender repeats a request only after a 429. It comes with an error
	// too, and so may be an unverified claim.
	RetryOn429 bool
	// ReplayKey identifies a logout token until RememberUntil. A Global Token Revocation has none:
	// its JWT only says who is asking, and may be used for many.
	ReplayKey     string
	RememberUntil time.Time
}

// oktaDomains are those of Okta's own issuers. Its Universal Logout is reported to retry after a
// 429, and not after a 503.
var oktaDomains = []string{".okta.com", ".oktapreview.com", ".okta-emea.com", ".okta-gov.com", ".okta.mil"}

func isOkta(issuer string) bool {
	u, err := url.Parse(issuer)
	return err == nil && slices.ContainsFunc(oktaDomains, func(domain string) bool { return strings.HasSuffix(u.Hostname(), domain) })
}

// VerifyGlobalRevocation checks a Global Token Revocation request that was sent to
// endpoint. Like a logout it needs no contract: ending access is always allowed.
func (a *Authority) VerifyGlobalRevocation(ctx context.Context, endpoint, bearer string, body []byte) (Order, error) {
	t, err := assertion.Parse(bearer)
	if err == nil {
		err = cmp.Or(checkType(t, "global-token-revocation+jwt"), t.CheckAudience(endpoint), checkCommon(t))
	}
	if err != nil {
		return Order{}, refuse(catalog.RevocationUnauthenticated, err)
	}
	trusted, err := a.signer(ctx, t, t.Subject, catalog.RevocationUnauthenticated)
	retryOn429 := trusted.provider.RetryOn429 || isOkta(t.Issuer)
	if err != nil {
		return Order{RetryOn429: retryOn429}, err
	}

	order := Order{Tenant: trusted.tenant.ID, Names: Names{a, trusted.tenant}, IssuedAt: t.IssuedAt.Time(), RetryOn429: retryOn429}
	var request struct {
		SubID *subjectID `json:"sub_id"`
		// Subject is the name in early drafts.
		Subject *subjectID `json:"subject"`
	}
	if strictjson.Unmarshal(body, &request) != nil || cmp.Or(request.SubID, request.Subject) == nil {
		return order, catalog.MalformedRequest.Withf("The body must be a JSON object with a sub_id.")
	}
	order.People, err = cmp.Or(request.SubID, request.Subject).people(trusted)
	return order, err
}

// A subjectID is a subject identifier of RFC 9493.
type subjectID struct {
	Format      string      `json:"format"`
	Email       string      `json:"email"`
	Issuer      string      `json:"iss"`
	Subject     string      `json:"sub"`
	ID          string      `json:"id"`
	Identifiers []subjectID `json:"identifiers"`
}

const maxAliases = 16

func (s *subjectID) people(t tenantIssuer) ([]grant.Person, error) {
	names := []subjectID{*s}
	if s.Format == "aliases" && len(s.Identifiers) <= maxAliases {
		names = s.Identifiers
	}
	var people []grant.Person
	for _, name := range names {
		person := grant.Person{Tenant: t.tenant.ID, Issuer: t.provider.Issuer}
		switch name.Format {
		case "email":
			person.Email = name.Email
		case "opaque":
			person.Subject = name.ID
		case "iss_sub":
			if name.Issuer == "" {
				continue
			} else if name.Issuer != t.provider.Issuer {
				return nil, catalog.RevocationForbidden
			}
			person.Subject = name.Subject
		}
		if person.Email != "" || person.Subject != "" {
			people = append(people, person)
		}
	}
	if len(people) == 0 {
		return nil, catalog.MalformedRequest.Withf("The sub_id must be a whole email, iss_sub or opaque identifier, or up to %d aliases.", maxAliases)
	}
	return people, nil
}

// checkType allows an untyped token, since only some providers type these.
func checkType(t *assertion.Token, want string) error {
	if t.Type != "" && t.Type != "jwt" && t.Type != want {
		return errors.New("its typ is for another purpose")
	}
	return nil
}

// signer finds the one provider entry with this client ID, and checks that it
// signed t. If its keys cannot be had, it returns the entry with that error.
func (a *Authority) signer(ctx context.Context, t *assertion.Token, clientID string, refusal *catalog.Entry) (tenantIssuer, error) {
	trusted, err := a.resolve(ctx, enterprise.TenantQuery{Issuer: t.Issuer, ClientID: clientID})
	if errors.Is(err, catalog.UnknownIdentityProvider) {
		return tenantIssuer{}, refusal.Because(err)
	} else if err != nil {
		return tenantIssuer{}, err
	}
	if err := a.verify(ctx, trusted.provider, t); errors.Is(err, errSignature) {
		return tenantIssuer{}, refuse(refusal, err)
	} else if err != nil {
		return trusted, err
	}
	claims, err := assertion.Decode[struct {
		Tenant string `json:"tenant"`
	}](t.Payload)
	if want := trusted.provider.Tenant; err != nil || (want != "" && claims.Tenant != "" && claims.Tenant != want) {
		return tenantIssuer{}, refuse(refusal, errors.New("its tenant claim is another organization's"))
	}
	return trusted, nil
}

func refuse(e *catalog.Entry, why error) error { return e.Withf("It is refused because %v.", why) }
