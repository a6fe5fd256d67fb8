package sqlite

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// fill adds the records from, up to to, in one transaction.
func fill(b *testing.B, s *Store, from, to int, add func(t transaction, n int) error) {
	expect.NoError(b, s.write(context.Background(), func(t transaction) error {
		_, err := t.tx.ExecContext(t.ctx, "PRAGMA cache_size = -500000")
		for n := from; n < to && err == nil; n++ {
			err = add(t, n)
		}
		return err
	}))
	// Measure with the default cache and an empty log.
	_, err := s.writer.db.ExecContext(b.Context(), "PRAGMA cache_size = -2000; PRAGMA wal_checkpoint(truncate)")
	expect.NoError(b, err)
}

func measure(b *testing.B, name string, size int, call func(n int) error) {
	b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
		for b.Loop() {
			expect.NoError(b, call(rand.IntN(size)))
		}
	})
}

func BenchmarkGrants(b *testing.B) {
	s, ctx, filled := openAt(b, tempFile(b)), b.Context(), 0
	indexes := func(n int) []string { return []string{key(-n - 2).ID, key(-1).ID} }
	for _, size := range []int{100_000, 1_000_000} {
		fill(b, s, filled, size, func(t transaction, n int) error { return t.createGrant(grant(n), indexes(n)) })
		filled = size
		measure(b, "get", size, func(n int) error {
			_, err := s.GetGrant(ctx, key(n))
			return err
		})
		measure(b, "get+swap", size, func(n int) error {
			g, err := s.GetGrant(ctx, key(n))
			expect.NoError(b, err)
			g.Version++
			g.ExpiresAt = grant(n).ExpiresAt
			return s.SwapGrant(ctx, g)
		})
		measure(b, "list+delete+create", size, func(n int) error {
			page, err := s.ListGrants(ctx, storage.GrantQuery{Issuer: testIssuer, Index: indexes(n)[0], Limit: 100})
			expect.NoError(b, err)
			expect.NoError(b, s.DeleteGrant(ctx, page.Grants[0].Key))
			return s.CreateGrant(ctx, grant(n), indexes(n))
		})
	}
}

func BenchmarkDirectory(b *testing.B) {
	s, ctx, filled := openAt(b, tempFile(b)), b.Context(), 0
	users := storage.Collection{Issuer: testIssuer, Tenant: "ab", Kind: storage.UserEntry}
	groups := storage.Collection{Issuer: testIssuer, Tenant: "ab", Kind: storage.GroupEntry}
	entry := func(n int) storage.Entry {
		return storage.Entry{ID: key(n).ID, Version: 1, Name: key(n).ID, Indexes: []string{key(n).ID}, Data: make([]byte, 400)}
	}
	everyone := entry(-1)
	expect.NoError(b, s.PutEntry(ctx, groups, everyone, storage.MemberChange{}))
	for _, size := range []int{10_000, 100_000} {
		var added []string
		fill(b, s, filled, size, func(t transaction, n int) error {
			added = append(added, key(n).ID)
			_, err := t.storeEntry(users, entry(n))
			return err
		})
		filled = size
		expect.NoError(b, s.ChangeMembers(ctx, groups, everyone.ID, storage.MemberChange{Add: added}))
		measure(b, "find+groups", size, func(n int) error {
			page, err := s.ListEntries(ctx, users, storage.EntryQuery{Index: key(n).ID, Limit: 2})
			expect.NoError(b, err)
			_, err = s.ListGroupsOf(ctx, users, page.Entries[0].ID)
			return err
		})
		measure(b, "leave+join", size, func(n int) error {
			user := []string{key(n).ID}
			expect.NoError(b, s.ChangeMembers(ctx, groups, everyone.ID, storage.MemberChange{Remove: user}))
			return s.ChangeMembers(ctx, groups, everyone.ID, storage.MemberChange{Add: user})
		})
	}
}
