package revocation

import (
	"context"

	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
)

// endHostLinks ends the links that the owners of a tenant's person's grants made in that tenant by
// the host's login. One that is older than those grants is filed under none of the person's names.
func (op operation) endHostLinks(ctx context.Context, pages [][]*grant.Grant) error {
	if !op.hasLinks {
		return nil
	}
	seen := map[string]bool{}
	for _, page := range pages {
		for _, g := range page {
			if g.Person.Tenant == "" || g.Subject == g.Person.OwnSubject() || seen[g.Subject] {
				continue
			}
			seen[g.Subject] = true
			spared := func(other *grant.Grant) bool { return !other.IsLink() || other.HostTenant != g.Person.Tenant }
			if err := op.deleteAll(ctx, grant.BySubject(g.Subject), spared); err != nil {
				return err
			}
		}
	}
	return nil
}
