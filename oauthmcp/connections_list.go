package oauthmcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/page"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
)

// These bound one person's list. Disconnecting all reaches the other grants too.
const (
	// maxGrantsRead are sorted, since a store lists in no order.
	maxGrantsRead         = 5000
	maxApplicationsListed = 200
	// Past maxGrantsListed, an application is listed with only its newest grant.
	maxGrantsListed = 500
	maxLinksListed  = 200
)

// A ConnectionList has one person's connected applications and linked accounts.
type ConnectionList struct {
	// Applications are in the order of their newest connections, newest first.
	Applications []Application
	// Links are the person's linked accounts, newest first.
	Links []Link
	// More is set if some are not listed: there are over 200 applications, 500 connections or 200 links,
	// or one cannot be read. Disconnecting "all" ends such connections too, and no link.
	More bool
}

// An Application is one client, with a person's grants to it: from each of their devices, and from
// each time that it asked for more scopes.
type Application struct {
	// ID is for [Server.Disconnect]. It covers the grants that existed when the list was made, so it
	// differs from one list to the next.
	ID string
	// Client must be shown as on a [ConsentPage]. Two that have the same name are two applications.
	Client ClientInfo
	// Permissions are those of all of its Connections, and UsedAt is the latest of theirs.
	Permissions []string
	UsedAt      time.Time
	// Inactive is set if all of its Connections are.
	Inactive bool
	// Connections has at least one, and the newest first.
	Connections []Connection
}

// A Connection is a grant, with words for its resource and its scopes. Its Scopes are also within what
// the person's tenant and workspace, and a stored client's Scopes, allow today.
type Connection struct {
	Grant
	ResourceName string
	Permissions  []string
}

// checkOwner refuses a selector that does not name one person.
func checkOwner(owner Selector) error {
	switch {
	case owner.Subject == "":
		return invalidCall(errors.New("oauthmcp: the owner needs a Subject: that of the person who is signed in"))
	case strings.HasPrefix(owner.Subject, grant.MachinePrefix):
		return invalidCall(errors.New("oauthmcp: the owner's Subject is a machine's; use ListGrants and RevokeGrants for those"))
	}
	return nil
}

// ListConnections returns what the connections page shows, for a settings page of the host's own.
//
// The owner's Subject is the person who is signed in, and its other fields narrow the list. Set
// Tenant if they signed in at that tenant's own identity provider, which vouches for nothing outside
// the tenant. language is a tag or a value of Accept-Language, and may be empty: it chooses among the
// descriptions of scopes in Pages.Texts.
func (s *Server) ListConnections(ctx context.Context, owner Selector, language string) (_ ConnectionList, err error) {
	ctx, end := s.administer(ctx, "ListConnections")
	defer end(&err)
	if err := checkOwner(owner); err != nil {
		return ConnectionList{}, err
	}
	languages := s.browser.languages
	list, err := s.browser.listConnections(ctx, grant.Selector(owner), cmp.Or(languages.Match(language), languages.Default()))
	if err != nil {
		return ConnectionList{}, fmt.Errorf("oauthmcp: %w", err)
	}
	return list, nil
}

func (f *browserFlow) listConnections(ctx context.Context, owner grant.Selector, l *page.Language) (list ConnectionList, err error) {
	listedAt := time.Now().UnixMilli()
	if list.Links, list.More, err = f.linksOf(ctx, owner); err != nil {
		return ConnectionList{}, err
	}
	grants, more, err := f.grantsOf(ctx, owner)
	if err != nil {
		return ConnectionList{}, err
	}
	list.More = list.More || more
	describer, byClient := f.newDescriber(), map[string]int{}
	for n, g := range grants {
		i, listed := byClient[g.Client.ID]
		if (listed && n >= maxGrantsListed) || (!listed && len(byClient) == maxApplicationsListed) {
			list.More = true
			continue
		}
		c := describer.connection(ctx, g, l)
		if !listed {
			i = len(list.Applications)
			byClient[g.Client.ID] = i
			// Another replica's clock may be ahead of this one's.
			id := applicationID{client: clientDigest(g.Client.ID), asOf: max(listedAt, g.CreatedAt)}
			list.Applications = append(list.Applications, Application{ID: id.String(), Client: c.Client, Inactive: true})
		}
		list.Applications[i].add(c)
	}
	return list, nil
}

func (a *Application) add(c Connection) {
	if c.DeviceFlow { // anyone can have used the client's name for it
		a.Client = c.Client
	}
	a.Connections = append(a.Connections, c)
	a.Permissions = sliceset.Union(a.Permissions, c.Permissions)
	a.Inactive = a.Inactive && c.Inactive
	if c.UsedAt.After(a.UsedAt) {
		a.UsedAt = c.UsedAt
	}
}

// grantsOf returns the owner's grants, newest first, and whether there are more.
func (f *browserFlow) grantsOf(ctx context.Context, owner grant.Selector) (grants []*grant.Grant, more bool, err error) {
	for g, err := range f.grants.All(ctx, owner.FiledUnder()) {
		if errors.Is(err, grant.ErrUnreadable) {
			// It must not keep its owner from ending the others.
			f.audit.Warn(ctx, audit.Event{Subject: owner.Subject}, "a connection could not be shown", err)
			more = true
			continue
		} else if err != nil {
			return nil, false, err
		}
		if owner.Excludes(g) {
			continue
		}
		if len(grants) == maxGrantsRead {
			more = true
			break
		}
		grants = append(grants, g)
	}
	slices.SortFunc(grants, func(a, b *grant.Grant) int {
		return cmp.Or(cmp.Compare(b.CreatedAt, a.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	return grants, more, nil
}
