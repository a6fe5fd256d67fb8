package directory

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// maxNamesakes is the most users that one value is taken to name: a page of a list.
const maxNamesakes = 1000

// Users are one tenant's users, active or not, as a revocation needs them. The caller bounds
// the time of each method.
type Users struct {
	Directory  storage.Directory
	Collection storage.Collection
}

// WithID returns the user who has this id, or none.
func (u Users) WithID(ctx context.Context, id string) ([]storage.Entry, error) {
	if id == "" || len(id) > storage.MaxHexSize || strings.Trim(id, "0123456789abcdef") != "" {
		return nil, nil // a store is never handed such an ID
	}
	entry, err := u.Directory.GetEntry(ctx, u.Collection, id)
	if errors.Is(err, storage.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading a directory user: %w", err)
	}
	return []storage.Entry{entry}, nil
}

// With returns the users whose attribute equals value.
func (u Users) With(ctx context.Context, attribute, value string) ([]storage.Entry, error) {
	if value == "" {
		return nil, nil
	}
	page, err := u.Directory.ListEntries(ctx, u.Collection, storage.EntryQuery{Index: Index(attribute, value), Limit: maxNamesakes})
	if err != nil {
		return nil, fmt.Errorf("finding a directory user: %w", err)
	}
	return page.Entries, nil
}

// Values returns what a user has for externalId, userName or emails.
func Values(user storage.Entry, attribute string) ([]string, error) {
	record, err := Decode(user)
	if err != nil {
		return nil, err
	}
	var attributes struct {
		ExternalID, UserName string
		Emails               []struct{ Value string }
	}
	if err := json.Unmarshal(record.Attributes, &attributes); err != nil {
		return nil, fmt.Errorf("directory entry %s is damaged: %w", user.ID, err)
	}
	switch attribute {
	case ExternalID:
		return []string{attributes.ExternalID}, nil
	case UserName:
		return []string{attributes.UserName}, nil
	}
	var addresses []string
	for _, email := range attributes.Emails {
		addresses = append(addresses, email.Value)
	}
	return addresses, nil
}
