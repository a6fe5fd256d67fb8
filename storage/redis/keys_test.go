package redis

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

func list(t *testing.T, s *Store, index string) (ids []string) {
	t.Helper()
	for q := (storage.GrantQuery{Issuer: issuer, Index: index, Limit: 7}); ; {
		page, err := s.ListGrants(t.Context(), q)
		expect.NoError(t, err)
		for _, g := range page.Grants {
			ids = append(ids, g.Key.ID)
		}
		q.Cursor = page.Next
		if q.Cursor == "" {
			return ids
		}
	}
}

// neighbours returns n grants, in order of ID, that share a shard.
func neighbours(s *Store, n int) (grants []storage.Grant) {
	for i := 0; len(grants) < n; i++ {
		k := storage.Key{Issuer: issuer, ID: fmt.Sprintf("%06x", i)}
		if s.grantKeys(k)[1] == s.grantKeys(key)[1] {
			grants = append(grants, storage.Grant{Key: k, Version: 1, ExpiresAt: later})
		}
	}
	return grants
}

// expire shortens a grant's life, and waits until Redis has removed it. That
// leaves its index entries behind.
func expire(t *testing.T, s *Store, grants ...storage.Grant) {
	removal := time.Now().Add(200 * time.Millisecond)
	for _, g := range grants {
		g.Version++
		g.ExpiresAt = removal.Add(-removalLag)
		expect.NoError(t, s.SwapGrant(t.Context(), g))
	}
	for _, g := range grants {
		expect.Eventually(t, "the grant is removed", func() bool {
			return errors.Is(ignore(s.GetGrant(t.Context(), g.Key)), storage.ErrNotFound)
		})
	}
	// Index entries are cleared by the second.
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
}

func TestIndexThatIsNeverListedShrinks(t *testing.T) {
	onEachEngine(t, func(t *testing.T, open engine) {
		t.Parallel()
		s, ctx := open(nil), t.Context()
		grants := neighbours(s, 43)
		for _, g := range grants[:40] {
			expect.NoError(t, s.CreateGrant(ctx, g, []string{"a11", g.Key.ID}))
		}
		expire(t, s, grants[1:40]...)
		for _, g := range grants[40:] {
			expect.NoError(t, s.CreateGrant(ctx, g, []string{"a11", g.Key.ID}))
		}

		keys := s.grantKeys(key)
		got := []int64{s.client.ZCard(ctx, keys[1]).Val(), s.client.HLen(ctx, keys[2]).Val(), s.client.ZCard(ctx, keys[3]).Val()}
		if want := []int64{8, 4, 4}; !slices.Equal(got, want) {
			t.Errorf("with 4 live grants, the shard's keys have %v entries, want %v", got, want)
		}
		if ids := list(t, s, "a11"); len(ids) != 4 {
			t.Errorf("listed %q, want 4 grants", ids)
		}
	})
}

func TestNewGrantDoesNotInheritIndexes(t *testing.T) {
	onEachEngine(t, func(t *testing.T, open engine) {
		t.Parallel()
		s, ctx := open(nil), t.Context()
		grants := neighbours(s, 2)
		expect.NoError(t, s.CreateGrant(ctx, grants[0], []string{"01"}))
		expect.NoError(t, s.CreateGrant(ctx, grants[1], nil))
		expire(t, s, grants[0])
		if ids := list(t, s, "01"); len(ids) != 0 {
			t.Errorf("listed the removed %q", ids)
		}
		expect.NoError(t, s.CreateGrant(ctx, grants[0], []string{"02"}))
		if old, current := list(t, s, "01"), list(t, s, "02"); len(old) != 0 || len(current) != 1 {
			t.Errorf("the old index has %q and the new one %q", old, current)
		}
	})
}

func TestKeysLastAsLongAsTheirRecords(t *testing.T) {
	onEachEngine(t, func(t *testing.T, open engine) {
		s, ctx := open(nil), t.Context()
		start := time.Now()
		wantRemoval := func(expiresAt time.Time, keys ...string) {
			t.Helper()
			want, transit := int64(-1), int64(0)
			if !expiresAt.IsZero() {
				// A lifetime starts when Redis has the write, and both sides round.
				want, transit = expiresAt.Add(removalLag).UnixMilli()-1, time.Since(start).Milliseconds()+3
			}
			for _, key := range keys {
				if got, err := s.client.Do(ctx, "pexpiretime", key).Int64(); err != nil || got < want || got > want+transit {
					t.Errorf("%s is removed at %d (%v), want %d", key, got, err, want)
				}
			}
		}
		muchLater := later.AddDate(1, 0, 0)

		grants := neighbours(s, 2)
		expect.NoError(t, s.CreateGrant(ctx, grants[0], []string{"1d"}))
		expect.NoError(t, s.CreateGrant(ctx, grants[1], []string{"1d"}))
		g, keys := grants[0], s.grantKeys(grants[0].Key)
		wantRemoval(later, keys...)
		g.Version, g.ExpiresAt = 2, muchLater
		expect.NoError(t, s.SwapGrant(ctx, g))
		wantRemoval(muchLater, keys...)
		g.Version, g.ExpiresAt = 3, later.Add(-time.Minute)
		expect.NoError(t, s.SwapGrant(ctx, g))
		wantRemoval(g.ExpiresAt, keys[0])
		wantRemoval(later, keys[1:]...)

		for _, expiresAt := range []time.Time{later, muchLater, {}} {
			expect.NoError(t, s.AddClient(ctx, storage.Client{Key: key, ExpiresAt: expiresAt}))
			wantRemoval(expiresAt, s.recordKeys("client", key)...)
		}
		expect.NoError(t, s.CreateCode(ctx, storage.Code{Key: key, ExpiresAt: later}))
		expect.NoError(t, s.ConsumeCode(ctx, key, "01"))
		expect.NoError(t, s.SetMark(ctx, key, 1, later))
		wantRemoval(later, s.recordKeys("code", key)[0], s.recordKeys("mark", key)[0])
	})
}

func TestGrantThatOutlastedItsIndexIsNotRenewed(t *testing.T) {
	onEachEngine(t, func(t *testing.T, open engine) {
		s, ctx := open(nil), t.Context()
		expect.NoError(t, s.CreateGrant(ctx, storage.Grant{Key: key, Version: 1, ExpiresAt: later}, []string{"1d"}))
		expect.NoError(t, s.client.Del(ctx, s.grantKeys(key)[1:]...).Err())
		if err := s.SwapGrant(ctx, storage.Grant{Key: key, Version: 2, ExpiresAt: later}); !errors.Is(err, storage.ErrNotFound) {
			t.Errorf("got %v, want ErrNotFound", err)
		}
	})
}

func TestDeletionLeavesNoKeys(t *testing.T) {
	onEachEngine(t, func(t *testing.T, open engine) {
		s, ctx := open(nil), t.Context()
		entry := storage.Entry{ID: "0a", Version: 1, Name: "01", Indexes: []string{"1d"}}
		expect.NoError(t, s.CreateGrant(ctx, storage.Grant{Key: key, Version: 1, ExpiresAt: later}, []string{"1d", "2d"}))
		expect.NoError(t, s.PutEntry(ctx, users, entry, storage.MemberChange{}))
		expect.NoError(t, s.PutEntry(ctx, groups, entry, storage.MemberChange{Add: []string{entry.ID}}))
		expect.NoError(t, s.DeleteGrant(ctx, key))
		expect.NoError(t, s.DeleteEntry(ctx, users, entry.ID))
		expect.NoError(t, s.DeleteEntry(ctx, groups, entry.ID))
		if keys := keysOf(t, s.client, s.prefix+"*"); !slices.Equal(keys, []string{s.prefix + "format"}) {
			t.Errorf("the keys are %q, want only the format", keys)
		}
	})
}

func TestDeletionsThatShareARoundTrip(t *testing.T) {
	onEachEngine(t, func(t *testing.T, open engine) {
		s, ctx := open(nil), t.Context()
		var indexes []string
		for i := range 16 {
			indexes = append(indexes, fmt.Sprintf("%02x", i))
		}
		// Most are in one shard, and have more index entries than one script can take.
		var keys []storage.Key
		for i := 0; len(keys) < 600; i++ {
			k := storage.Key{Issuer: issuer, ID: fmt.Sprintf("%08x", i)}
			if i < 20 || s.grantKeys(k)[1] == s.grantKeys(key)[1] {
				expect.NoError(t, s.CreateGrant(ctx, storage.Grant{Key: k, Version: 1, ExpiresAt: later}, indexes))
				keys = append(keys, k)
			}
		}
		expect.NoError(t, s.CreateGrant(ctx, storage.Grant{Key: key, Version: 1, ExpiresAt: later}, indexes))

		missing := storage.Key{Issuer: issuer, ID: "ff"}
		expect.NoError(t, s.deleteGrants(ctx, append(keys, keys[0], missing)))
		page, err := s.ListGrants(ctx, storage.GrantQuery{Issuer: issuer, Index: indexes[15], Limit: 10})
		if err != nil || len(page.Grants) != 1 || page.Grants[0].Key != key {
			t.Errorf("listed %v, %v; want the one grant that was not deleted", page.Grants, err)
		}
		expect.NoError(t, s.DeleteGrant(ctx, key))
		if left := keysOf(t, s.client, s.prefix+"*"); !slices.Equal(left, []string{s.prefix + "format"}) {
			t.Errorf("the keys are %q, want only the format", left)
		}
	})
}

func TestOneIssuerSpreadsOverSlots(t *testing.T) {
	client, s := clusterClient(t, nil), &Store{prefix: "oauthmcp:"}
	for kind, keyOf := range map[string]func(id string) string{
		"grants":  func(id string) string { return s.grantKeys(storage.Key{Issuer: issuer, ID: id})[0] },
		"codes":   func(id string) string { return s.recordKeys("code", storage.Key{Issuer: issuer, ID: id})[0] },
		"tenants": func(id string) string { return s.directoryKeys(storage.Collection{Issuer: issuer, Tenant: id})[0] },
	} {
		slots, thirds := map[int64]bool{}, map[int64]bool{}
		for i := range 300 {
			slot, err := client.ClusterKeySlot(t.Context(), keyOf(fmt.Sprintf("%04x", i))).Result()
			expect.NoError(t, err)
			slots[slot], thirds[slot*3/16384] = true, true
		}
		if len(slots) < 60 || len(thirds) < 3 {
			t.Errorf("300 %s are in %d slots, on %d of 3 masters", kind, len(slots), len(thirds))
		}
	}
}
