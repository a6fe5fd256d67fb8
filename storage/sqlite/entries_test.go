package sqlite

import (
	"fmt"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// TestNoStatementReadsMoreThanItNeeds holds the statements' plans.
func TestPagingByAfterNeitherSkipsNorCounts(t *testing.T) {
	s := openAt(t, tempFile(t))
	in := storage.Collection{Issuer: "https://mcp.example.com", Tenant: "a", Kind: storage.UserEntry}
	for i := range 3 {
		id := fmt.Sprint(i)
		expect.NoError(t, s.PutEntry(t.Context(), in, storage.Entry{ID: id, Version: 1, Name: id, Indexes: []string{"f"}, Data: []byte("{}")}, storage.MemberChange{}))
	}
	for _, index := range []string{"", "f"} {
		// Skipping to this offset would find nothing.
		page, err := s.ListEntries(t.Context(), in, storage.EntryQuery{Index: index, Offset: 99, Limit: 1, After: "0"})
		expect.NoError(t, err)
		if len(page.Entries) != 1 || page.Entries[0].ID != "1" || page.Total != 0 {
			t.Errorf("with index %q, the page is %+v", index, page)
		}
	}
}
