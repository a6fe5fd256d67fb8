package oauthmcp

import (
	"context"
	"errors"
	"slices"

	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
)

// linksOf returns the links that a viewer of the connections page may see and remove, newest first,
// and whether there are more.
func (f *browserFlow) linksOf(ctx context.Context, sel grant.Selector) (list []Link, more bool, err error) {
	if len(f.linkProviders) == 0 {
		return nil, false, nil
	}
	for cursor := ""; len(list) <= maxLinksListed; {
		page, next, err := f.grants.ListLinks(ctx, sel.Subject, sel.Tenant, cursor, maxLinksListed)
		if errors.Is(err, grant.ErrUnreadable) { // it must not keep its owner from their connections
			f.audit.Warn(ctx, audit.Event{Subject: sel.Subject}, "linked accounts could not be shown", err)
			more = true
		} else if err != nil {
			return nil, false, err
		}
		for _, g := range slices.DeleteFunc(page, sel.Excludes) {
			list = append(list, describeLink(g, f.linkProviders))
		}
		if cursor = next; cursor == "" {
			break
		}
	}
	slices.SortFunc(list, func(a, b Link) int { return b.LinkedAt.Compare(a.LinkedAt) })
	return list[:min(len(list), maxLinksListed)], more || len(list) > maxLinksListed, nil
}
