package scim

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// A store is one tenant's part of the directory, and can reach no other. It
// bounds each call, and turns ErrNotFound and ErrNameTaken into error responses.
type store struct {
	dir           storage.Directory
	timeout       time.Duration
	users, groups storage.Collection
}

func (s store) collection(t *resourceType) storage.Collection {
	if t == userType {
		return s.users
	}
	return s.groups
}

func (s store) get(ctx context.Context, t *resourceType, id string) (resource, error) {
	found, err := s.find(ctx, t, id)
	if err != nil {
		return resource{}, err
	}
	if len(found) == 0 {
		return resource{}, notFound(t.name)
	}
	return decodeResource(t, found[0])
}

// find returns the entry with that id, or none.
func (s store) find(ctx context.Context, t *resourceType, id string) ([]storage.Entry, error) {
	if !isID(id) {
		return nil, nil
	}
	e, err := call.Get(ctx, s.timeout, func(ctx context.Context) (storage.Entry, error) {
		return s.dir.GetEntry(ctx, s.collection(t), id)
	})
	if errors.Is(err, storage.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading %s %s: %w", t.name, id, err)
	}
	return []storage.Entry{e}, nil
}

// put returns storage.ErrConflict if another version came first.
func (s store) put(ctx context.Context, r resource, members storage.MemberChange) error {
	e, err := r.entry()
	if err != nil {
		return err
	}
	err = call.Do(ctx, s.timeout, func(ctx context.Context) error {
		return s.dir.PutEntry(ctx, s.collection(r.typ), e, members)
	})
	switch {
	case errors.Is(err, storage.ErrNameTaken):
		return nameTaken(r.typ)
	case errors.Is(err, storage.ErrNotFound):
		return notFound(r.typ.name)
	case err != nil:
		return fmt.Errorf("writing %s %s: %w", r.typ.name, r.id, err)
	}
	return nil
}

// nameTaken is the conflict of RFC 7644, section 3.3.
func nameTaken(t *resourceType) error {
	return &scimError{http.StatusConflict, uniqueness, fmt.Sprintf("Another %s has this %s, case aside.", t.name, t.key)}
}

func (s store) delete(ctx context.Context, t *resourceType, id string) error {
	err := call.Do(ctx, s.timeout, func(ctx context.Context) error { return s.dir.DeleteEntry(ctx, s.collection(t), id) })
	if err != nil {
		return fmt.Errorf("deleting %s %s: %w", t.name, id, err)
	}
	return nil
}

func (s store) list(ctx context.Context, t *resourceType, q storage.EntryQuery) (page []storage.Entry, total int, err error) {
	found, err := call.Get(ctx, s.timeout, func(ctx context.Context) (storage.EntryPage, error) {
		return s.dir.ListEntries(ctx, s.collection(t), q)
	})
	if err != nil {
		return nil, 0, fmt.Errorf("listing each %s: %w", t.name, err)
	}
	return found.Entries, found.Total, nil
}

func (s store) changeMembers(ctx context.Context, group string, change storage.MemberChange) error {
	err := call.Do(ctx, s.timeout, func(ctx context.Context) error { return s.dir.ChangeMembers(ctx, s.groups, group, change) })
	if errors.Is(err, storage.ErrNotFound) {
		return notFound(groupType.name)
	} else if err != nil {
		return fmt.Errorf("changing the members of %s: %w", group, err)
	}
	return nil
}

func (s store) members(ctx context.Context, group string) ([]string, error) {
	ids, err := call.Get(ctx, s.timeout, func(ctx context.Context) ([]string, error) {
		return s.dir.ListMembers(ctx, s.groups, group)
	})
	if err != nil {
		return nil, fmt.Errorf("listing the members of %s: %w", group, err)
	}
	return ids, nil
}

// groupsOf returns a user's groups in order of id.
func (s store) groupsOf(ctx context.Context, user string) ([]storage.Entry, error) {
	if !isID(user) {
		return nil, nil
	}
	entries, err := call.Get(ctx, s.timeout, func(ctx context.Context) ([]storage.Entry, error) {
		return s.dir.ListGroupsOf(ctx, s.users, user)
	})
	if err != nil {
		return nil, fmt.Errorf("listing the groups of %s: %w", user, err)
	}
	slices.SortFunc(entries, compareIDs)
	return entries, nil
}

func compareIDs(a, b storage.Entry) int { return strings.Compare(a.ID, b.ID) }

// retryConflicts repeats a read and a write until no other write comes between.
func retryConflicts(attempt func() (resource, error)) (r resource, err error) {
	for range maxAttempts {
		r, err = attempt()
		if !errors.Is(err, storage.ErrConflict) {
			break
		}
	}
	return r, err
}
