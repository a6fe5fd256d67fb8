package redis

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strconv"
	"sync/atomic"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

type method struct {
	name   string
	writes bool
	run    func() error
}

// methods has every method of a Store, in an order in which all succeed.
func methods(ctx context.Context, s *Store) []method {
	client, raised := storage.Client{Key: key}, storage.Key{Issuer: issuer, ID: "0b"}
	var none storage.MemberChange
	return []method{
		{"AddClient", true, func() error { return s.AddClient(ctx, client) }},
		{"PutClient", true, func() error { return s.PutClient(ctx, client) }},
		{"GetClient", false, func() error { return ignore(s.GetClient(ctx, key)) }},
		{"DeleteClient", true, func() error { return s.DeleteClient(ctx, key) }},
		{"CreateCode", true, func() error { return s.CreateCode(ctx, storage.Code{Key: key, ExpiresAt: later}) }},
		{"GetCode", false, func() error { return ignore(s.GetCode(ctx, key)) }},
		{"ConsumeCode", true, func() error { return s.ConsumeCode(ctx, key, "01") }},
		{"CreateGrant", true, func() error {
			return s.CreateGrant(ctx, storage.Grant{Key: key, Version: 1, ExpiresAt: later}, []string{"1d"})
		}},
		{"SwapGrant", true, func() error { return s.SwapGrant(ctx, storage.Grant{Key: key, Version: 2, ExpiresAt: later}) }},
		{"GetGrant", false, func() error { return ignore(s.GetGrant(ctx, key)) }},
		{"ListGrants", false, func() error {
			return ignore(s.ListGrants(ctx, storage.GrantQuery{Issuer: issuer, Index: "1d", Limit: 5}))
		}},
		{"DeleteGrant", true, func() error { return s.DeleteGrant(ctx, key) }},
		{"SetMark", true, func() error { return s.SetMark(ctx, key, 1, later) }},
		{"RaiseMark", true, func() error { return s.RaiseMark(ctx, raised, 1) }},
		{"GetMarks", false, func() error { return ignore(s.GetMarks(ctx, issuer, []string{key.ID, raised.ID})) }},
		{"PutEntry", true, func() error { return s.PutEntry(ctx, groups, storage.Entry{ID: "0a", Version: 1, Name: "0a"}, none) }},
		{"GetEntry", false, func() error { return ignore(s.GetEntry(ctx, groups, "0a")) }},
		{"ListEntries", false, func() error { return ignore(s.ListEntries(ctx, groups, storage.EntryQuery{Limit: 1})) }},
		{"ChangeMembers", true, func() error { return s.ChangeMembers(ctx, groups, "0a", none) }},
		{"ListMembers", false, func() error { return ignore(s.ListMembers(ctx, groups, "0a")) }},
		{"ListGroupsOf", false, func() error { return ignore(s.ListGroupsOf(ctx, users, "0a")) }},
		{"DeleteEntry", true, func() error { return s.DeleteEntry(ctx, groups, "0a") }},
	}
}

func wantDontKnow(t *testing.T, name string, err error) {
	t.Helper()
	if err == nil || errors.Is(err, storage.ErrNotFound) || errors.Is(err, storage.ErrConflict) {
		t.Errorf("%s: got %v, want an error that is not a no", name, err)
	}
}

// A network carries a client's connections, and fails when told to.
type network struct {
	// closedPort, once set, ends all connections and takes all new dials.
	closedPort atomic.Pointer[string]
	// onReply, once set, runs in place of delivering the next reply of a script.
	onReply atomic.Pointer[func()]
}

func (n *network) dial(ctx context.Context, protocol, address string) (net.Conn, error) {
	if closed := n.closedPort.Load(); closed != nil {
		protocol, address = "tcp", *closed
	}
	conn, err := new(net.Dialer).DialContext(ctx, protocol, address)
	if err != nil {
		return nil, err
	}
	return &faultyConn{Conn: conn, network: n}, nil
}

// fail begins an outage.
func (n *network) fail(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	expect.NoError(t, listener.Close())
	n.closedPort.Store(new(listener.Addr().String()))
}

type faultyConn struct {
	net.Conn
	network    *network
	sentScript atomic.Bool
	broken     atomic.Bool
}

func (c *faultyConn) Write(p []byte) (int, error) {
	if c.network.closedPort.Load() != nil {
		return 0, io.EOF
	}
	c.sentScript.Store(bytes.Contains(p, []byte("\r\neval")))
	return c.Conn.Write(p)
}

func (c *faultyConn) Read(p []byte) (int, error) {
	if c.broken.Load() {
		return 0, io.EOF
	}
	n, err := c.Conn.Read(p)
	if n > 0 && c.sentScript.Load() && !bytes.HasPrefix(p, []byte("-NOSCRIPT")) {
		if instead := c.network.onReply.Swap(nil); instead != nil {
			(*instead)()
			c.broken.Store(true)
			return 0, io.EOF
		}
	}
	return n, err
}

func TestOutageIsNeverANo(t *testing.T) {
	onEachEngine(t, func(t *testing.T, open engine) {
		var n network
		s := open(n.dial)
		n.fail(t)
		for _, m := range methods(t.Context(), s) {
			wantDontKnow(t, m.name, m.run())
		}
	})
}

// Each write lands, since later calls depend on it. A second sending would
// answer yes or no.
func TestLostReplyRepeatsReadsButNotWrites(t *testing.T) {
	onEachEngine(t, func(t *testing.T, open engine) {
		var n network
		s := open(n.dial)
		for _, m := range methods(t.Context(), s) {
			n.onReply.Store(new(func() {}))
			if err := m.run(); m.writes {
				wantDontKnow(t, m.name, err)
			} else if err != nil {
				t.Errorf("%s: %v", m.name, err)
			}
			if n.onReply.Load() != nil {
				t.Fatalf("%s: no reply was lost", m.name)
			}
		}
		if marks, err := s.GetMarks(t.Context(), issuer, []string{"0b"}); err != nil || marks[0] != 1 {
			t.Errorf("a mark that was raised once is %v (%v)", marks, err)
		}
	})
}

func TestCallEndsWithItsContext(t *testing.T) {
	onEachEngine(t, func(t *testing.T, open engine) {
		var n network
		s := open(n.dial)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		n.onReply.Store(new(func() {
			cancel()
			<-t.Context().Done()
		}))
		if _, err := s.GetGrant(ctx, key); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want context.Canceled", err)
		}
	})
}

// A host's hook runs on the store's goroutine, where the host cannot recover.
func TestPanicInTheClientIsAnError(t *testing.T) {
	onEachEngine(t, func(t *testing.T, open engine) {
		s := open(nil)
		s.client.AddHook(panickingHook{})
		for _, m := range methods(t.Context(), s) {
			wantDontKnow(t, m.name, m.run())
		}
	})
}

type panickingHook struct{}

func (panickingHook) DialHook(next goredis.DialHook) goredis.DialHook { return next }

func (panickingHook) ProcessHook(next goredis.ProcessHook) goredis.ProcessHook {
	return func(ctx context.Context, cmd goredis.Cmder) error {
		if cmd.Name() == "evalsha" {
			panic(storage.ErrNotFound)
		}
		return next(ctx, cmd)
	}
}

func (panickingHook) ProcessPipelineHook(goredis.ProcessPipelineHook) goredis.ProcessPipelineHook {
	return func(context.Context, []goredis.Cmder) error { panic(storage.ErrNotFound) }
}

func makeReplica(t *testing.T, client *goredis.Client) {
	silentMaster, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	expect.NoError(t, err)
	t.Cleanup(func() { silentMaster.Close() })
	expect.NoError(t, client.ReplicaOf(t.Context(), "127.0.0.1", strconv.Itoa(silentMaster.Addr().(*net.TCPAddr).Port)).Err())
}

func TestReplicaAnswersNothing(t *testing.T) {
	client, ctx := privateServer(t), t.Context()
	s, err := New(ctx, client, Options{})
	expect.NoError(t, err)
	makeReplica(t, client)
	for _, m := range methods(ctx, s) {
		wantDontKnow(t, m.name, m.run())
	}
	expect.ErrorWith(t, ignore(New(ctx, client, Options{})), "takes a master")
}

func TestDamagedRecordIsNeverANo(t *testing.T) {
	onEachEngine(t, func(t *testing.T, open engine) {
		s, ctx := open(nil), t.Context()
		for _, keys := range [][]string{s.recordKeys("client", key), s.recordKeys("code", key), s.recordKeys("mark", key), s.grantKeys(key), s.directoryKeys(users)} {
			expect.NoError(t, s.client.HSet(ctx, keys[0], "expires", "soon", key.ID, "junk").Err())
		}
		expect.ErrorWith(t, ignore(s.GetClient(ctx, key)), "damaged")
		expect.ErrorWith(t, ignore(s.GetCode(ctx, key)), "damaged")
		expect.ErrorWith(t, ignore(s.GetMarks(ctx, issuer, []string{key.ID})), "damaged")
		expect.ErrorWith(t, ignore(s.GetGrant(ctx, key)), "damaged")
		expect.ErrorWith(t, ignore(s.GetEntry(ctx, users, key.ID)), "damaged")
	})
}
