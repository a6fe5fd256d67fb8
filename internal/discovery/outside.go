package discovery

import (
	"slices"

	"github.com/gooauthmcp/go-oauthmcp/internal/outside"
	"github.com/gooauthmcp/go-oauthmcp/issuer"
)

// authorizationServers returns all the issuers of a resource that takes these outside ones
// (RFC 9728 §2). Clients choose the first, which is this one unless the host has said otherwise.
func (p *Publisher) authorizationServers(others outside.Issuers) []issuer.ID {
	var before, own, after []issuer.ID
	if len(p.GrantTypes) > 0 {
		own = []issuer.ID{issuer.ID(p.URLs.Identifier)}
	}
	for _, i := range others {
		if i.ListFirst {
			before = append(before, issuer.ID(i.ID))
		} else {
			after = append(after, issuer.ID(i.ID))
		}
	}
	return slices.Concat(before, own, after)
}
