package directory

import (
	"context"
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

const testIssuer = "https://mcp.example.com"

// provision stores the user 01, whose externalId is alice, in one group.
func provision(t *testing.T, user, group string) storage.Directory {
	t.Helper()
	dir := memory.New()
	err := errors.Join(
		dir.PutEntry(t.Context(), Collection(testIssuer, "acme", storage.UserEntry),
			storage.Entry{ID: "01", Version: 1, Name: "01", Indexes: []string{Index(ExternalID, "alice")}, Data: []byte(user)}, storage.MemberChange{}),
		dir.PutEntry(t.Context(), Collection(testIssuer, "acme", storage.GroupEntry),
			storage.Entry{ID: "02", Version: 1, Name: "02", Data: []byte(group)}, storage.MemberChange{Add: []string{"01"}}))
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

type usersDown struct{ storage.Directory }

func (usersDown) ListEntries(context.Context, storage.Collection, storage.EntryQuery) (storage.EntryPage, error) {
	return storage.EntryPage{}, errors.New("down")
}

type groupsDown struct{ storage.Directory }

func (groupsDown) ListGroupsOf(context.Context, storage.Collection, string) ([]storage.Entry, error) {
	return nil, errors.New("down")
}

func TestFind(t *testing.T) {
	const active, editors = `{"active":true}`, `{"name":"Editors"}`
	dir := provision(t, active, editors)
	got, err := Find(t.Context(), dir, testIssuer, "acme", "", "alice")
	if diff := cmp.Diff([]string{"Editors"}, got.Groups); err != nil || diff != "" || got.ID != "01" || string(got.Entry.Data) != active {
		t.Error(err, got, diff)
	}

	for name, c := range map[string]struct {
		dir                       storage.Directory
		issuer, tenant, attribute string
		isNo                      bool
	}{
		"inactive":          {provision(t, `{}`, editors), testIssuer, "acme", "", true},
		"another tenant":    {dir, testIssuer, "globex", "", true},
		"another server":    {dir, testIssuer + "/api", "acme", "", true},
		"another attribute": {dir, testIssuer, "acme", UserName, true},
		"no such attribute": {dir, testIssuer, "acme", "title", false},
		"users down":        {usersDown{dir}, testIssuer, "acme", "", false},
		"groups down":       {groupsDown{dir}, testIssuer, "acme", "", false},
		"damaged user":      {provision(t, `[]`, editors), testIssuer, "acme", "", false},
		"damaged group":     {provision(t, active, `[]`), testIssuer, "acme", "", false},
	} {
		_, err := Find(t.Context(), c.dir, c.issuer, c.tenant, c.attribute, "alice")
		if err == nil || errors.Is(err, ErrNotActive) != c.isNo {
			t.Errorf("%s: %v", name, err)
		}
	}
}
