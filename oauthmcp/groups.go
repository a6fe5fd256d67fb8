package oauthmcp

import (
	"context"
	"fmt"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
)

// withClassifiedGroups returns c with a Groups hook whose errors are the catalog's.
func withClassifiedGroups(c enterprise.Config) enterprise.Config {
	hook := c.Groups
	if hook == nil {
		return c
	}
	c.Groups = enterprise.GroupResolverFunc(func(ctx context.Context, p enterprise.Person) ([]string, error) {
		groups, err := hook.ResolveGroups(ctx, p)
		if err != nil {
			return nil, classify(fmt.Errorf("enterprise.Config.Groups: %w", err), catalog.NotInDirectory, catalog.Unavailable)
		}
		return groups, nil
	})
	return c
}
