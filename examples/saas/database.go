package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

type customer struct {
	// ID is in the customer's URL. Once it is deleted another can have it, but never its UniqueID.
	ID       string `json:"id"`
	UniqueID string `json:"unique_id"`
	Name     string `json:"name"`
	SSO      *sso   `json:"sso,omitempty"`
	// Memberships has an ID for each member, by name, and SSOMembership is that of all who sign in at
	// the provider. Whoever is removed and added back gets a new one, which ends their old tokens.
	Memberships   map[string]string `json:"memberships"`
	SSOMembership string            `json:"sso_membership,omitempty"`
}

// continueFrom gives c the IDs of the customer that it replaces, and new ones for all that is new.
func (c *customer) continueFrom(earlier customer, members []string) {
	c.UniqueID = cmp.Or(earlier.UniqueID, rand.Text())
	c.Memberships = map[string]string{}
	for _, name := range members {
		c.Memberships[name] = cmp.Or(earlier.Memberships[name], rand.Text())
	}
	if c.SSO != nil {
		c.SSOMembership = rand.Text()
		if earlier.SSO != nil && earlier.SSO.Issuer == c.SSO.Issuer {
			c.SSOMembership = earlier.SSOMembership
		}
	}
}

type sso struct {
	Issuer       string `json:"issuer"`
	ClientID     string `json:"client_id"`
	ClientSecret string `json:"client_secret"`
}

var errNoCustomer = errors.New("no such customer")

// A database stands for the tables that a real product has already. So that it works on every
// -store, it borrows the store's directory: a customer is a group, and its members are users. A real
// product would also encrypt the client secrets.
type database struct {
	directory        storage.Directory
	customers, users storage.Collection
}

func newDatabase(directory storage.Directory, issuer string) database {
	in := func(kind storage.EntryKind) storage.Collection {
		return storage.Collection{Issuer: issuer, Tenant: keyOf("examples/saas"), Kind: kind}
	}
	return database{directory, in(storage.GroupEntry), in(storage.UserEntry)}
}

func keyOf(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:])
}

func (db database) get(ctx context.Context, id string) (c customer, err error) {
	entry, err := db.directory.GetEntry(ctx, db.customers, keyOf(id))
	if errors.Is(err, storage.ErrNotFound) {
		return c, errNoCustomer
	} else if err != nil {
		return c, err
	}
	err = json.Unmarshal(entry.Data, &c)
	return c, err
}

// ofMember returns a user's customers, by name.
func (db database) ofMember(ctx context.Context, user string) ([]customer, error) {
	entries, err := db.directory.ListGroupsOf(ctx, db.users, keyOf(user))
	if err != nil {
		return nil, err
	}
	customers := make([]customer, len(entries))
	for i, entry := range entries {
		if err := json.Unmarshal(entry.Data, &customers[i]); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(customers, func(a, b customer) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return customers, nil
}

// put creates or updates a customer.
func (db database) put(ctx context.Context, c customer, members []string) error {
	change := storage.MemberChange{Clear: true}
	for _, name := range members {
		user := storage.Entry{ID: keyOf(name), Version: 1, Name: keyOf(name), Data: []byte("{}")}
		if err := db.directory.PutEntry(ctx, db.users, user, storage.MemberChange{}); err != nil && !errors.Is(err, storage.ErrConflict) {
			return err
		}
		change.Add = append(change.Add, user.ID)
	}

	entry, err := db.directory.GetEntry(ctx, db.customers, keyOf(c.ID))
	var earlier customer
	if err == nil {
		err = json.Unmarshal(entry.Data, &earlier)
	}
	if err != nil && !errors.Is(err, storage.ErrNotFound) {
		return err
	}
	c.continueFrom(earlier, members)
	data, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return db.directory.PutEntry(ctx, db.customers, storage.Entry{ID: keyOf(c.ID), Version: entry.Version + 1, Name: keyOf(c.ID), Data: data}, change)
}

func (db database) delete(ctx context.Context, id string) error {
	return db.directory.DeleteEntry(ctx, db.customers, keyOf(id))
}
