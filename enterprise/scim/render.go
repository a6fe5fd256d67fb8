package scim

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
)

const timeLayout = "2006-01-02T15:04:05.000Z07:00"

func (s *tenantRequest) location(t *resourceType, id string) string {
	return s.baseURL + t.name + "s/" + id
}

// document returns all of a resource but its memberships.
func (s *tenantRequest) document(r resource) object {
	schemas := []any{r.typ.urn()}
	for _, key := range slices.Sorted(maps.Keys(r.attributes)) {
		if _, ok := r.attributes[key].value.(object); ok && strings.Contains(key, ":") {
			schemas = append(schemas, r.attributes[key].name)
		}
	}
	meta := object{}
	meta.set("resourceType", r.typ.name)
	meta.set("created", r.Created.Format(timeLayout))
	meta.set("lastModified", r.Modified.Format(timeLayout))
	meta.set("location", s.location(r.typ, r.id))

	o := maps.Clone(r.attributes)
	o.set("schemas", schemas)
	o.set("id", r.id)
	o.set("meta", meta)
	if r.typ == userType {
		o.set("active", r.Active)
	}
	return o
}

// render returns what the view shows of r, and reads no membership that it hides.
func (s *tenantRequest) render(ctx context.Context, r resource, v view) (object, error) {
	o := s.document(r)
	if _, shown := v.enter("members"); shown && r.typ == groupType {
		ids, err := s.store.members(ctx, r.id)
		if err != nil {
			return nil, err
		}
		slices.Sort(ids)
		members := make([]any, len(ids))
		for i, id := range ids {
			members[i] = s.reference(userType, id)
		}
		o.set("members", members)
	}
	if _, shown := v.enter("groups"); shown && v.only != nil && r.typ == userType {
		found, err := s.store.groupsOf(ctx, r.id)
		if err != nil {
			return nil, err
		}
		groups := make([]any, len(found))
		for i, group := range found {
			reference := s.reference(groupType, group.id)
			reference.set("display", group.Name)
			groups[i] = reference
		}
		o.set("groups", groups)
	}
	shown, _ := v.apply(o).(object)
	// These are always returned (RFC 7643, sections 3 and 3.1).
	shown.set("schemas", o.get("schemas"))
	shown.set("id", r.id)
	return shown, nil
}

func (s *tenantRequest) reference(t *resourceType, id string) object {
	return object{"value": {"value", id}, "$ref": {"$ref", s.location(t, id)}}
}

func (s *tenantRequest) writeResource(w http.ResponseWriter, r *http.Request, status int, res resource, v view) error {
	o, err := s.render(r.Context(), res, v)
	if err == nil {
		writeJSON(w, status, o)
	}
	return err
}
