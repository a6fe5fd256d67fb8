package scim

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/gooauthmcp/go-oauthmcp/internal/directory"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// scan calls consider with each page of a query. It reads the next page meanwhile.
func (s store) scan(ctx context.Context, t *resourceType, q storage.EntryQuery, consider func([]storage.Entry) error) error {
	found, _, err := s.list(ctx, t, q)
	for err == nil && len(found) == q.Limit {
		q.Offset, q.After = q.Offset+len(found), found[len(found)-1].ID
		q.Limit = limitAfter(found)
		var next []storage.Entry
		var reading errgroup.Group
		reading.Go(func() (err error) {
			next, _, err = s.list(ctx, t, q)
			return err
		})
		err = cmp.Or(consider(found), reading.Wait())
		found = next
	}
	if err != nil {
		return err
	}
	return consider(found)
}

// limitAfter returns how many entries to read after a page. Small entries come in longer
// pages, which saves round trips. Large ones stay in short pages, which saves memory.
func limitAfter(page []storage.Entry) int {
	size := 0
	for _, e := range page {
		size += len(e.Data)
	}
	if size <= len(page)*smallEntrySize {
		return longScanSize
	}
	return scanSize
}

// requiredTexts are strings that an entry's JSON has, in folded case, if it matches a filter.
// Decoding is most of the work of a search that has no index, and these spare it for most entries.
type requiredTexts []string

func textsOf(conditions []condition) (texts requiredTexts) {
	for _, c := range conditions {
		if slices.ContainsFunc([]string{"id", "meta", "schemas", "active"}, c.is) {
			continue // these are not stored as they are shown
		}
		texts = append(texts, textsOf(c.where)...)
		text, isString := c.want.(string)
		if _, isBool := asBool(c.want); isString && !isBool {
			quoted := string(encode(directory.Fold(text)))
			texts = append(texts, quoted[1:len(quoted)-1])
		}
	}
	return texts
}

// ruleOut reports whether e cannot match. It leaves a damaged entry to be decoded, and so reported.
func (texts requiredTexts) ruleOut(e storage.Entry) bool {
	if len(texts) == 0 {
		return false
	}
	folded := directory.Fold(string(e.Data))
	return slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(folded, text) }) && json.Valid(e.Data)
}
