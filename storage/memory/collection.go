package memory

import (
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// A collection is the users or the groups of a tenant. The zero value is empty.
type collection struct {
	byID    shrinkingMap[string, *entry]
	byName  shrinkingMap[string, *entry]
	byIndex shrinkingMap[string, *idSet]
	all     idSet
}

type entry struct {
	storage.Entry
	// links are a group's members, or a user's groups.
	links map[*entry]struct{}
}

// export returns a copy that shares no slice with the store.
func (e *entry) export() storage.Entry {
	out := e.Entry
	out.Indexes, out.Data = slices.Clone(e.Indexes), slices.Clone(e.Data)
	return out
}

// put stores a copy of e. If it returns an error, it has changed nothing.
func (c *collection) put(e storage.Entry) (*entry, error) {
	stored := c.byID.get(e.ID)
	if stored == nil && e.Version != 1 {
		return nil, storage.ErrNotFound
	}
	if stored != nil && stored.Version != e.Version-1 {
		return nil, storage.ErrConflict
	}
	if owner := c.byName.get(e.Name); owner != nil && owner != stored {
		return nil, storage.ErrNameTaken
	}
	if stored == nil {
		stored = &entry{Entry: storage.Entry{ID: strings.Clone(e.ID)}}
		c.byID.set(stored.ID, stored)
		c.all.add(&stored.ID)
	} else {
		c.removeFromIndexes(stored)
	}
	stored.Version, stored.Name = e.Version, strings.Clone(e.Name)
	stored.Indexes, stored.Data = cloneStrings(e.Indexes), slices.Clone(e.Data)
	c.addToIndexes(stored)
	return stored, nil
}

func (c *collection) remove(e *entry) {
	e.unlinkAll()
	c.removeFromIndexes(e)
	c.all.remove(e.ID)
	c.byID.delete(e.ID)
}

// addToIndexes lets e be found by its name and its indexes.
func (c *collection) addToIndexes(e *entry) {
	c.byName.set(e.Name, e)
	for _, index := range e.Indexes {
		ids := c.byIndex.get(index)
		if ids == nil {
			ids = new(idSet)
			c.byIndex.set(index, ids)
		}
		ids.add(&e.ID)
	}
}

func (c *collection) removeFromIndexes(e *entry) {
	c.byName.delete(e.Name)
	for _, index := range e.Indexes {
		ids := c.byIndex.get(index)
		ids.remove(e.ID)
		if ids.len() == 0 {
			c.byIndex.delete(index)
		}
	}
}

func (c *collection) list(q storage.EntryQuery) storage.EntryPage {
	ids := &c.all
	if q.Index != "" {
		ids = c.byIndex.get(q.Index)
		if ids == nil {
			return storage.EntryPage{}
		}
	}
	page := storage.EntryPage{Total: ids.len()}
	for id := range ids.page(q.Offset, q.Limit) {
		page.Entries = append(page.Entries, c.byID.get(id).export())
	}
	return page
}

// linkTo records a membership on e's side only.
func (e *entry) linkTo(other *entry) {
	if e.links == nil {
		e.links = make(map[*entry]struct{})
	}
	e.links[other] = struct{}{}
}

func (e *entry) unlinkAll() {
	for other := range e.links {
		delete(other.links, e)
	}
	e.links = nil
}
