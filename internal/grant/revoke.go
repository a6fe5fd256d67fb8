package grant

import (
	"context"
	"fmt"
	"time"
)

// Revoke ends every grant under index: it raises the cutoff to floor or now,
// whichever is later, and then calls [Manager.DeleteAll].
func (m *Manager) Revoke(ctx context.Context, index Index, floor time.Time, ended func(*Grant) error) error {
	err := m.Store.RaiseMark(ctx, m.key(string(index)), max(time.Now().UnixMilli(), floor.UnixMilli()))
	if err != nil {
		return fmt.Errorf("raising a cutoff: %w", err)
	}
	return m.DeleteAll(ctx, index, ended)
}

// DeleteAll deletes the grants under index, pending ones too, but can miss one that
// is being made. It reports each to ended, with only its ID if it will not unseal;
// an error from ended stops it before that deletion.
func (m *Manager) DeleteAll(ctx context.Context, index Index, ended func(*Grant) error) error {
	for cursor := ""; ; {
		page, err := m.page(ctx, index, cursor, pageSize)
		if err != nil {
			return err
		}
		for _, row := range page.Grants {
			g, err := m.open(row.Key.ID, row)
			if err != nil {
				g = &Grant{ID: row.Key.ID}
			}
			if err := ended(g); err != nil {
				return err
			}
			if err := m.Delete(ctx, g.ID); err != nil {
				return err
			}
		}
		cursor = page.Next
		if cursor == "" {
			return nil
		}
	}
}
