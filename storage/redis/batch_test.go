package redis

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

const readers = 100

// addGrants creates a grant for each reader, whose data is its ID.
func addGrants(t *testing.T, s *Store) []storage.Key {
	keys := make([]storage.Key, readers)
	for i := range keys {
		keys[i] = storage.Key{Issuer: issuer, ID: strconv.Itoa(1000 + i)}
		expect.NoError(t, s.CreateGrant(t.Context(), storage.Grant{Key: keys[i], Version: 1, ExpiresAt: later, Data: []byte(keys[i].ID)}, nil))
	}
	return keys
}

func readGrant(ctx context.Context, s *Store, key storage.Key) error {
	g, err := s.GetGrant(ctx, key)
	if err == nil && string(g.Data) != key.ID {
		return errors.New("another grant's data")
	}
	return err
}

// readTogether sends one batch, and returns each read's error.
func readTogether(ctx context.Context, s *Store, keys []storage.Key) []error {
	reads, errs := make([]*lookupRead, len(keys)), make([]error, len(keys))
	for i, key := range keys {
		reads[i] = &lookupRead{Key: []string{s.grantKey(key)}}
	}
	err := s.readAll(ctx, getGrants, reads)
	for i, read := range reads {
		errs[i] = cmp.Or(err, read.Err)
		if errs[i] == nil && read.Value[2] != keys[i].ID {
			errs[i] = storage.ErrNotFound
		}
	}
	return errs
}

// A gate holds scripts back on their way to a server, from when it is shut until it is opened.
type gate struct {
	// shut, once set, says for which addresses.
	shut   atomic.Pointer[func(address string) bool]
	opened chan struct{}
	// scripts counts the writes that have come to it since.
	scripts atomic.Int64
}

func (g *gate) dial(ctx context.Context, protocol, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, protocol, address)
	return gatedConn{conn, g, address}, err
}

type gatedConn struct {
	net.Conn
	gate    *gate
	address string
}

func (c gatedConn) Write(p []byte) (int, error) {
	if shut := c.gate.shut.Load(); shut != nil && (*shut)(c.address) && bytes.Contains(p, []byte("\r\neval")) {
		c.gate.scripts.Add(1)
		<-c.gate.opened
	}
	return c.Conn.Write(p)
}

func TestCallersWhoLeaveCostTheRestOfTheirBatchNothing(t *testing.T) {
	onEachEngine(t, func(t *testing.T, open engine) {
		g := &gate{opened: make(chan struct{})}
		s := open(g.dial)
		keys := addGrants(t, s)
		g.shut.Store(new(func(string) bool { return true }))

		impatient, giveUp := context.WithCancel(t.Context())
		defer giveUp()
		var leaving, staying sync.WaitGroup
		for pair := range slices.Chunk(keys, 2) {
			leaving.Go(func() {
				if err := readGrant(impatient, s, pair[0]); !errors.Is(err, context.Canceled) {
					t.Errorf("a caller who left got %v", err)
				}
			})
			staying.Go(func() {
				if err := readGrant(t.Context(), s, pair[1]); err != nil {
					t.Errorf("a caller who stayed got %v", err)
				}
			})
		}
		expect.Eventually(t, "batches wait", func() bool { return g.scripts.Load() > 3 })
		giveUp()
		leaving.Wait()
		close(g.opened)
		staying.Wait()
		if n := g.scripts.Load(); n > readers/3 {
			t.Errorf("%d reads took %d round trips", readers, n)
		}
	})
}

func TestAMasterThatHangsHoldsUpNoReadOfTheOthers(t *testing.T) {
	g := &gate{opened: make(chan struct{})}
	s := openStore(t, clusterClient, g.dial)
	keys := addGrants(t, s)
	masterOf := func(key storage.Key) string {
		master, err := s.client.(*goredis.ClusterClient).MasterForKey(t.Context(), s.grantKey(key))
		expect.NoError(t, err)
		return master.Options().Addr
	}
	hung := masterOf(keys[0])
	g.shut.Store(new(func(address string) bool { return address == hung }))

	var held, free sync.WaitGroup
	for _, key := range keys {
		group := &free
		if masterOf(key) == hung {
			group = &held
		}
		group.Go(func() {
			if err := readGrant(t.Context(), s, key); err != nil {
				t.Error(err)
			}
		})
	}
	free.Wait()
	expect.Eventually(t, "the master's own reads wait", func() bool { return g.scripts.Load() > 0 })
	close(g.opened)
	held.Wait()
}

func TestAFailedScriptIsAnOutageForItsReadsAlone(t *testing.T) {
	onEachEngine(t, func(t *testing.T, open engine) {
		s := open(nil)
		keys := addGrants(t, s)
		expect.NoError(t, s.client.Set(t.Context(), s.grantKey(keys[0]), "not a hash", 0).Err())
		for i, err := range readTogether(t.Context(), s, keys) {
			if shardOf(keys[i]) == shardOf(keys[0]) {
				expect.ErrorWith(t, err, "WRONGTYPE")
			} else {
				expect.NoError(t, err)
			}
		}
	})
}

func TestABatchSurvivesALostReplyButNotAnOutage(t *testing.T) {
	onEachEngine(t, func(t *testing.T, open engine) {
		var n network
		s := open(n.dial)
		keys := addGrants(t, s)
		n.onReply.Store(new(func() {}))
		expect.NoError(t, errors.Join(readTogether(t.Context(), s, keys)...))
		if n.onReply.Load() != nil {
			t.Error("no reply was lost")
		}
		n.fail(t)
		for _, err := range readTogether(t.Context(), s, keys) {
			wantDontKnow(t, "a read", err)
		}
	})
}

func TestABatchNeedsAMasterButNoLoadedScript(t *testing.T) {
	client, ctx := privateServer(t), t.Context()
	s, err := New(ctx, client, Options{})
	expect.NoError(t, err)
	keys := addGrants(t, s)
	expect.NoError(t, errors.Join(readTogether(ctx, s, keys)...))

	makeReplica(t, client)
	for _, err := range readTogether(ctx, s, keys) {
		expect.ErrorWith(t, err, "READONLY")
	}
}

func TestABatchIsAnsweredWhileItsSlotIsBeingMoved(t *testing.T) {
	s, ctx := openStore(t, clusterClient, nil), t.Context()
	cluster, keys := s.client.(*goredis.ClusterClient), addGrants(t, s)
	// With more grants than shards, two have a shard in common.
	var kept, deleted storage.Key
	for i, key := range keys {
		if j := slices.IndexFunc(keys[:i], func(k storage.Key) bool { return shardOf(k) == shardOf(key) }); j >= 0 {
			kept, deleted = keys[j], key
		}
	}
	expect.NoError(t, s.DeleteGrant(ctx, deleted))

	from, err := cluster.MasterForKey(ctx, s.grantKey(kept))
	expect.NoError(t, err)
	to := from
	for i := 0; to == from; i++ {
		to, err = cluster.MasterForKey(ctx, strconv.Itoa(i))
		expect.NoError(t, err)
	}
	slot := from.ClusterKeySlot(ctx, s.grantKey(kept)).Val()
	setSlot := func(node *goredis.Client, state string, other *goredis.Client) {
		expect.NoError(t, node.Do(ctx, "cluster", "setslot", slot, state, other.ClusterMyID(ctx).Val()).Err())
		t.Cleanup(func() { expect.NoError(t, node.Do(context.Background(), "cluster", "setslot", slot, "stable").Err()) })
	}
	setSlot(to, "importing", from)
	setSlot(from, "migrating", to)

	errs := readTogether(ctx, s, []storage.Key{kept, deleted})
	if errs[0] != nil || !errors.Is(errs[1], storage.ErrNotFound) {
		t.Errorf("got %v, want one grant and ErrNotFound", errs)
	}
}
