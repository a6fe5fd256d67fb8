package oauthmcp

import (
	"cmp"
	"fmt"
	"net/url"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/dpop"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/jwks"
	"github.com/gooauthmcp/go-oauthmcp/internal/mistakes"
)

// DPoP has the settings for tokens that are bound to a client's key (RFC 9449), so that a stolen
// one is of no use. A client that sends a proof with its token request gets such a token, and
// others get bearer tokens as before, unless their [Client] or the [Resource] has RequireDPoP.
type DPoP struct {
	// Window is how far a proof's time may be from the server's, either way (2 minutes). It is from
	// 5 seconds to 5 minutes. A shorter one shuts out more clients whose clocks are wrong.
	Window time.Duration
	// ReplayCacheSize is how many proofs each replica's guard can remember (1,048,576, which take
	// about 40 MB). It keeps each until Window has passed, and from half full answers the busiest
	// callers with 503.
	ReplayCacheSize int
}

// newProofChecker checks the settings for DPoP. It returns nil unless that is on.
func newProofChecker(m *mistakes.List, c *Config) *dpop.Checker {
	if c.DPoP == nil {
		for i, r := range c.Resources {
			if r.RequireDPoP {
				m.Add(fmt.Sprintf("Resources[%d].RequireDPoP", i), needsDPoP)
			}
		}
		return nil
	}
	const minWindow = 5 * time.Second
	window := cmp.Or(c.DPoP.Window, dpop.DefaultWindow)
	if window < minWindow || window > dpop.MaxWindow {
		m.Add("DPoP.Window", "is %v; it must be from %v to %v", window, minWindow, dpop.MaxWindow)
	}
	if c.DPoP.ReplayCacheSize < 0 {
		m.Add("DPoP.ReplayCacheSize", "must be positive")
	}
	return dpop.NewChecker(window, cmp.Or(c.DPoP.ReplayCacheSize, dpop.DefaultCacheSize))
}

const needsDPoP = "needs Config.DPoP; set that to &oauthmcp.DPoP{}"

// readDPoPKey returns the thumbprint to which an authorization request binds its code
// (RFC 9449 §10), or "". Where DPoP is off the parameter is unknown, and so ignored.
func (b *browser) readDPoPKey(params url.Values) (string, error) {
	if !b.clients.OffersDPoP || len(params["dpop_jkt"]) == 0 {
		return "", nil
	}
	if !jwks.IsThumbprint(params.Get("dpop_jkt")) {
		return "", catalog.MalformedRequest.Withf("The dpop_jkt must be a key's SHA-256 thumbprint, in 43 base64url characters.")
	}
	return params.Get("dpop_jkt"), httpapi.RequireSingle(params, "dpop_jkt")
}
