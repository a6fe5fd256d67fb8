package oauthmcp

import (
	"strings"

	"golang.org/x/time/rate"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
)

// usualSignInSize is about twice what a real client's sign-in takes in the store.
const usualSignInSize = 2 << 10

// needlessEscapes undoes what url.Values.Encode escapes, but a browser may send as it is.
var needlessEscapes = strings.NewReplacer(
	"%21", "!", "%24", "$", "%27", "'", "%28", "(", "%29", ")", "%2A", "*", "%2C", ",", "%2F", "/", "%3A", ":", "%3B", ";",
	"%3D", "=", "%3F", "?", "%40", "@", "%5B", "[", "%5D", "]", "%5E", "^", "%60", "`", "%7B", "{", "%7C", "|", "%7D", "}",
)

// queryToStore keeps a long query from growing to three times what was sent.
func queryToStore(query string) string {
	if len(query) <= usualSignInSize {
		return query
	}
	return needlessEscapes.Replace(query)
}

// signInRates bound what strangers can store by starting sign-ins at a provider. A large one,
// from a client with a long state, has a lower rate of its own: it costs more, and a flood of
// them must not hold up the rest.
type signInRates struct{ usual, large *rate.Limiter }

func newSignInRates(perSecond float64) signInRates {
	const burstSeconds, largeFraction = 100, 50
	limiter := func(perSecond float64) *rate.Limiter {
		return rate.NewLimiter(rate.Limit(perSecond), int(min(1+burstSeconds*perSecond, 1e9)))
	}
	return signInRates{usual: limiter(perSecond), large: limiter(perSecond / largeFraction)}
}

// take counts a sign-in that stores size bytes, or refuses it.
func (r signInRates) take(size int) error {
	limiter := r.usual
	if size > usualSignInSize {
		limiter = r.large
	}
	allowed := limiter.Allow()
	if allowed {
		return nil
	}
	return catalog.TooManyAnonymous.Withf("The limit on sign-ins of this size is %g a second.", float64(limiter.Limit()))
}
