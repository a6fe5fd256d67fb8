package scim

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/gooauthmcp/go-oauthmcp/internal/directory"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// A page collects the part of a list that was asked for.
type page struct {
	offset, limit int
	resources     []resource
	total         int
}

func (s *tenantRequest) serveList(w http.ResponseWriter, r *http.Request, t *resourceType, v view) error {
	ctx, query := r.Context(), r.URL.Query()
	start, err := intParameter(query, "startIndex", 1)
	if err != nil {
		return err
	}
	count, err := intParameter(query, "count", defaultPageSize)
	if err != nil {
		return err
	}
	// A startIndex below 1 means 1, and a negative count 0 (RFC 7644, section 3.4.2.4).
	p := page{offset: max(start, 1) - 1, limit: min(max(count, 0), maxPageSize)}
	if filter := parameter(query, "filter"); filter != "" {
		err = s.search(ctx, t, filter, &p)
	} else {
		p.resources, p.total, err = s.store.list(ctx, t, storage.EntryQuery{Offset: p.offset, Limit: p.limit})
	}
	if err != nil {
		return err
	}
	rendered := make([]object, len(p.resources))
	for i, res := range p.resources {
		rendered[i], err = s.render(ctx, res, v)
		if err != nil {
			return err
		}
	}
	writeList(w, rendered, p.total, p.offset+1)
	return nil
}

func intParameter(query url.Values, name string, fallback int) (int, error) {
	text := parameter(query, name)
	if text == "" {
		return fallback, nil
	}
	// Out of range, ParseInt returns the nearest value that fits.
	n, err := strconv.ParseInt(text, 10, 32)
	if errors.Is(err, strconv.ErrSyntax) {
		return 0, badRequest(invalidValue, "%s must be a whole number.", name)
	}
	return int(n), nil
}

// search fills p with the resources that match the filter (RFC 7644, section 3.4.2.2).
func (s *tenantRequest) search(ctx context.Context, t *resourceType, filter string, p *page) error {
	parsed, err := parseFilter(t, filter)
	if err != nil {
		return err
	}
	// Memberships are not among a resource's attributes. They are looked up from
	// the user's side, so that no group is read whole.
	var conditions []condition
	var memberships [][]resource
	for _, c := range parsed {
		switch user, ok := c.requires("members"); {
		case t == groupType && ok && len(c.where) <= 1:
			groups, err := s.store.groupsOf(ctx, user)
			if err != nil {
				return err
			}
			memberships = append(memberships, groups)
		case t == groupType && c.is("members"), t == userType && c.is("groups"):
			return badRequest(invalidFilter, `The only filter on membership is members eq "id", on Groups.`)
		default:
			conditions = append(conditions, c)
		}
	}

	consider := func(candidates []resource) {
		for _, res := range candidates {
			if inAll(res, memberships) && matches(s.document(res), conditions) {
				p.total++
				if p.total > p.offset && len(p.resources) < p.limit {
					p.resources = append(p.resources, res)
				}
			}
		}
	}
	if memberships != nil {
		consider(memberships[0])
		return nil
	}
	return s.candidates(ctx, t, conditions, consider)
}

func inAll(group resource, lists [][]resource) bool {
	for _, list := range lists {
		if !slices.ContainsFunc(list, func(r resource) bool { return r.id == group.id }) {
			return false
		}
	}
	return true
}

// candidates calls consider with the resources that might match, in order of id.
// It reads the whole collection unless a condition is on id or an indexed attribute.
func (s *tenantRequest) candidates(ctx context.Context, t *resourceType, conditions []condition, consider func([]resource)) error {
	q := storage.EntryQuery{Limit: maxPageSize}
	for _, c := range conditions {
		if id, ok := c.requires("id"); ok {
			found, err := s.store.find(ctx, t, id)
			consider(found)
			return err
		}
		for _, attribute := range t.indexed() {
			if value, ok := c.requires(attribute); ok && value != "" {
				q.Index = directory.Index(attribute, value)
			}
		}
	}
	for ; ; q.Offset += q.Limit {
		found, _, err := s.store.list(ctx, t, q)
		consider(found)
		if err != nil || len(found) < q.Limit {
			return err
		}
	}
}
