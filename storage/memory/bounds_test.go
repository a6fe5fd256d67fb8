package memory_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

const testIssuer = "https://mcp.example.com"

func key(n int) storage.Key {
	return storage.Key{Issuer: testIssuer, ID: fmt.Sprintf("%032x", uint64(n)*0x9e3779b97f4a7c15)}
}

var sharedIndex = key(-1).ID

func grant(n int) storage.Grant {
	return storage.Grant{Key: key(n), Version: 1, ExpiresAt: time.Now().Add(time.Hour), Data: make([]byte, 330)}
}

func createGrant(t testing.TB, s *memory.Store, n int) {
	expect.NoError(t, s.CreateGrant(t.Context(), grant(n), []string{key(-n - 2).ID, sharedIndex}))
}

// signIn leaves what a redeemed code does.
func signIn(t testing.TB, s *memory.Store, n int) {
	createGrant(t, s, n)
	expect.NoError(t, s.CreateCode(t.Context(), storage.Code{Key: key(n), ExpiresAt: time.Now().Add(5 * time.Minute), Data: make([]byte, 80)}))
	expect.NoError(t, s.ConsumeCode(t.Context(), key(n), key(n).ID))
}

// heapWith returns the bytes of live heap while s is alive.
func heapWith(s *memory.Store) int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	runtime.KeepAlive(s)
	return int(stats.HeapAlloc)
}

func TestHeapPerGrant(t *testing.T) {
	s, count := memory.New(), 0
	empty := heapWith(s)
	// The sizes catch maps both before and just after they double.
	for _, size := range []int{10_000, 16_000, 20_000, 31_000} {
		for ; count < size; count++ {
			signIn(t, s, count)
		}
		each := (heapWith(s) - empty) / count
		t.Logf("%d grants: %d bytes each", count, each)
		if each >= 1200 {
			t.Error("want under 1,200")
		}
	}
	before := heapWith(s)
	for n := range count {
		g := grant(n)
		g.Version = 2
		expect.NoError(t, s.SwapGrant(t.Context(), g))
	}
	if left := (heapWith(s) - before) / count; left > 0 {
		t.Errorf("a swap leaves %d bytes behind", left)
	}
}

func TestAFloodIsGivenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const flood = 20_000
		s := memory.New()
		empty := heapWith(s)
		for n := range flood {
			signIn(t, s, n)
			expect.NoError(t, s.SetMark(t.Context(), key(n), 1, time.Now().Add(time.Minute)))
			expect.NoError(t, s.AddClient(t.Context(), storage.Client{Key: key(n), ExpiresAt: time.Now().Add(time.Minute)}))
		}
		full := heapWith(s) - empty
		time.Sleep(2 * time.Hour)
		for range flood / 20 {
			expect.NoError(t, s.RaiseMark(t.Context(), key(-1), 1))
		}
		if left := heapWith(s) - empty; left > full/100 {
			t.Errorf("%d of %d bytes are still held", left, full)
		}
	})
}

func TestSweepFollowsTheLatestExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, ctx, start := memory.New(), t.Context(), time.Now()
		lives := []time.Duration{3 * time.Hour, time.Hour, 4 * time.Hour, 2 * time.Hour}
		for n, life := range lives {
			g := grant(n)
			g.ExpiresAt = start.Add(5*time.Hour - life)
			expect.NoError(t, s.CreateGrant(ctx, g, nil))
			g.Version, g.ExpiresAt = 2, start.Add(life)
			expect.NoError(t, s.SwapGrant(ctx, g))
		}
		expect.NoError(t, s.AddClient(ctx, storage.Client{Key: key(0), ExpiresAt: start.Add(time.Minute)}))
		expect.NoError(t, s.AddClient(ctx, storage.Client{Key: key(0)}))
		for range 5 {
			time.Sleep(time.Hour)
			expect.NoError(t, s.RaiseMark(ctx, key(0), 1))
			for n, life := range lives {
				if _, err := s.GetGrant(ctx, key(n)); (err == nil) != (time.Since(start) <= life) {
					t.Errorf("after %v, getting a grant of %v returned %v", time.Since(start), life, err)
				}
			}
		}
		_, err := s.GetClient(ctx, key(0))
		expect.NoError(t, err)
	})
}

func TestExpiringClientsAreCapped(t *testing.T) {
	const limit = 10_000
	s, ctx, soon := memory.New(), t.Context(), time.Now().Add(time.Hour)
	holds := func(n int, want bool) {
		t.Helper()
		if _, err := s.GetClient(ctx, key(n)); (err == nil) != want {
			t.Errorf("GetClient of client %d returned %v", n, err)
		}
	}
	for n := range limit {
		expect.NoError(t, s.AddClient(ctx, storage.Client{Key: key(n), ExpiresAt: soon.Add(time.Duration(n+1) * time.Second)}))
	}
	// None of these adds a client that expires soon.
	for n := range 2 * limit {
		inUse := storage.Client{Key: key(2*limit + n), ExpiresAt: soon.AddDate(1, 0, 0)}
		expect.NoError(t, s.AddClient(ctx, inUse))
	}
	expect.NoError(t, s.PutClient(ctx, storage.Client{Key: key(-1)}))
	expect.NoError(t, s.AddClient(ctx, storage.Client{Key: key(-2)}))
	expect.NoError(t, s.AddClient(ctx, storage.Client{Key: key(5), ExpiresAt: soon}))
	expect.NoError(t, s.PutClient(ctx, storage.Client{Key: key(6), ExpiresAt: soon.Add(time.Hour)}))
	holds(0, true)

	expect.NoError(t, s.AddClient(ctx, storage.Client{Key: key(limit), ExpiresAt: soon}))
	holds(0, false)
	holds(limit, true)
	expect.NoError(t, s.PutClient(ctx, storage.Client{Key: key(-2), ExpiresAt: soon}))
	holds(limit, false)
	holds(1, true)
	holds(-1, true)
	holds(2*limit, true)

	// One that comes into use, or is deleted, leaves room.
	expect.NoError(t, s.AddClient(ctx, storage.Client{Key: key(-2), ExpiresAt: soon.AddDate(1, 0, 0)}))
	expect.NoError(t, s.DeleteClient(ctx, key(2)))
	expect.NoError(t, s.AddClient(ctx, storage.Client{Key: key(-3), ExpiresAt: soon.Add(time.Hour)}))
	expect.NoError(t, s.AddClient(ctx, storage.Client{Key: key(-4), ExpiresAt: soon.Add(time.Hour)}))
	holds(1, true)
}

func TestCallersBuffersAreNotKept(t *testing.T) {
	const bufferSize = 1 << 20
	part := func(s string) string { return (s + strings.Repeat(" ", bufferSize))[:len(s)] }
	s, ctx := memory.New(), t.Context()
	empty := heapWith(s)
	for version := range int64(2) {
		k := storage.Key{Issuer: part(testIssuer), ID: part("ab")}
		text, texts := k.ID, []string{k.ID}
		g := storage.Grant{Key: k, Version: version + 1, ExpiresAt: time.Now().Add(time.Hour), Data: make([]byte, 1, bufferSize)}
		if version == 0 {
			expect.NoError(t, s.CreateGrant(ctx, g, texts))
			expect.NoError(t, s.CreateCode(ctx, storage.Code{Key: k, ExpiresAt: g.ExpiresAt, Data: g.Data}))
		} else {
			expect.NoError(t, s.SwapGrant(ctx, g))
			expect.NoError(t, s.ConsumeCode(ctx, k, text))
		}
		expect.NoError(t, s.RaiseMark(ctx, k, 1))
		expect.NoError(t, s.PutClient(ctx, storage.Client{
			Key: k, Name: text, JWKS: text, JWKSURI: text,
			RedirectURIs: texts, GrantTypes: texts, Scopes: texts, SecretHashes: texts,
		}))
		for _, kind := range []storage.EntryKind{storage.UserEntry, storage.GroupEntry} {
			e := storage.Entry{ID: text, Version: g.Version, Name: text, Indexes: texts, Data: g.Data}
			expect.NoError(t, s.PutEntry(ctx, storage.Collection{Issuer: k.Issuer, Tenant: text, Kind: kind}, e, storage.MemberChange{Add: texts}))
		}
	}
	if held := heapWith(s) - empty; held > bufferSize/2 {
		t.Errorf("the store holds %d bytes", held)
	}
}

func TestGetGrantAllocatesOnce(t *testing.T) {
	s, k := memory.New(), key(1)
	createGrant(t, s, 1)
	var g storage.Grant
	if n := testing.AllocsPerRun(100, func() { g, _ = s.GetGrant(t.Context(), k) }); n != 1 || g.Key != k {
		t.Errorf("GetGrant made %v allocations and returned %v, want 1 and %v", n, g.Key, k)
	}
}
