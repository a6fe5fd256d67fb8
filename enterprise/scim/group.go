package scim

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/gooauthmcp/go-oauthmcp/internal/strictjson"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// A memberEdit is the net effect of a request's operations on a group's members,
// which is found without knowing who they are now.
type memberEdit struct {
	clear bool
	// isMember says, for each user named since the last clear, how they end up.
	isMember map[string]bool
}

// apply reads the members from their text, one at a time.
func (m *memberEdit) apply(op string, p path, value strictjson.Value) error {
	if p.where != nil || p.sub != "" {
		if op == opRemove && len(p.where) == 1 && p.sub == "" {
			if id, ok := p.where[0].requires("value"); ok {
				m.set(id, false)
				return nil
			}
		}
		return badRequest(invalidPath, `The path must be members or, to remove one, members[value eq "id"].`)
	}
	if op == opReplace || op == opRemove && value.IsNull() {
		*m = memberEdit{clear: true}
	}
	items := value.Elements()
	if !value.IsArray() {
		items = slices.Values([]strictjson.Value{value})
	}
	for item := range items {
		if item.IsNull() {
			continue
		}
		member, err := splitObject(item)
		if err != nil {
			return err
		}
		id := member.get("value").Text()
		if id == "" {
			return badRequest(invalidValue, "Each member must be an object whose value is a user's id.")
		}
		m.set(id, op != opRemove)
	}
	return nil
}

func (m *memberEdit) set(id string, isMember bool) {
	if !isID(id) {
		return // like any other user who does not exist
	}
	if m.isMember == nil {
		m.isMember = make(map[string]bool)
	}
	m.isMember[id] = isMember
}

func (m *memberEdit) change() storage.MemberChange {
	change := storage.MemberChange{Clear: m.clear}
	for _, id := range slices.Sorted(maps.Keys(m.isMember)) {
		if m.isMember[id] {
			change.Add = append(change.Add, id)
		} else {
			change.Remove = append(change.Remove, id)
		}
	}
	return change
}

func (s *tenantRequest) updateGroup(ctx context.Context, id string, e *edit) (resource, error) {
	old, err := s.store.get(ctx, groupType, id)
	if err != nil {
		return resource{}, err
	}
	group, err := old.edited(e)
	if err != nil {
		return resource{}, err
	}
	change := e.members.change()
	if group.differsFrom(old) {
		err = s.store.put(ctx, group, change)
	} else {
		group, err = old, s.store.changeMembers(ctx, id, change)
	}
	if err != nil {
		return resource{}, err
	}
	// The first ids are enough to audit the usual change, which is of one member.
	const logged = 20
	s.logChange(ctx, "scim: updated", group, slog.Group("members",
		"cleared", change.Clear,
		"added", len(change.Add), "added_ids", change.Add[:min(len(change.Add), logged)],
		"removed", len(change.Remove), "removed_ids", change.Remove[:min(len(change.Remove), logged)]))
	return group, nil
}

func (s *tenantRequest) deleteGroup(ctx context.Context, id string) error {
	group, err := s.store.get(ctx, groupType, id)
	if err != nil {
		return err
	}
	if err := s.store.delete(ctx, groupType, id); err != nil {
		return err
	}
	s.logChange(ctx, "scim: deleted", group)
	return nil
}
