package clients

import (
	"context"
	"errors"
	"fmt"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/digest"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// A store's writes of a client create it if it is missing, so one that races with a deletion
// would bring the client back. Each ID therefore has a mark that counts its deletions.

// Delete removes a stored client. After an error, call it again.
func (r *Registry) Delete(ctx context.Context, id string) error {
	// A Change that still read the client did so before the mark rose. Either it writes before
	// the second deletion, or it then sees the mark.
	if err := r.Store.DeleteClient(ctx, r.Key(id)); err != nil {
		return err
	}
	if err := r.Store.RaiseMark(ctx, r.Key(deletionsID(id)), 1); err != nil {
		return err
	}
	return r.Store.DeleteClient(ctx, r.Key(id))
}

// Change reads a stored client and hands it to write, which stores it again. It returns
// storage.ErrNotFound if the client is missing, or is deleted meanwhile.
func (r *Registry) Change(ctx context.Context, id string, write func(storage.Client) error) error {
	before, err := r.deletions(ctx, id)
	if err != nil {
		return err
	}
	record, err := r.Stored(ctx, id)
	if err != nil {
		return err
	}
	writeErr := write(record)

	// A write can land although it failed, or its caller has gone.
	ctx = context.WithoutCancel(ctx)
	after, err := r.deletions(ctx, id)
	if err != nil || after == before {
		return errors.Join(writeErr, err)
	}
	if err := r.Store.DeleteClient(ctx, r.Key(id)); err != nil {
		return fmt.Errorf("deleting a client again: %w", err)
	}
	return storage.ErrNotFound
}

// checkNotDeleted refuses a registration that [Registry.Keep] brought back and could not delete
// again. Only a public client can register under the same ID twice, and it needs no check: anyone
// can make its record.
func (r *Registry) checkNotDeleted(ctx context.Context, c *Client) error {
	if c.Kind != SelfRegistered || c.Public {
		return nil
	}
	n, err := r.deletions(ctx, c.ID())
	if n > 0 {
		return catalog.UnknownClient
	}
	return err
}

func (r *Registry) deletions(ctx context.Context, id string) (int64, error) {
	marks, err := r.Store.GetMarks(ctx, r.Issuer, []string{deletionsID(id)})
	if err != nil {
		return 0, fmt.Errorf("reading a client's deletions: %w", err)
	}
	if len(marks) != 1 {
		return 0, fmt.Errorf("the store returned %d marks for one ID", len(marks))
	}
	return marks[0], nil
}

func deletionsID(id string) string { return digest.Of("client deletions", id) }
