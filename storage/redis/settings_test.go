package redis

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

func TestServerThatMayForgetIsRefusedAndIsAnOutage(t *testing.T) {
	for name, c := range map[string]struct {
		change, undo []any
		want         string
		canVouch     bool
	}{
		"stock settings": {[]any{"config", "set", "appendonly", "no"}, []any{"config", "set", "appendonly", "yes"}, `"appendonly yes"`, true},
		"INFO withheld":  {[]any{"acl", "setuser", "default", "-info"}, []any{"acl", "setuser", "default", "+info"}, "INFO does not say", true},
		"eviction": {
			[]any{"config", "set", "maxmemory", "1gb", "maxmemory-policy", "volatile-lru"},
			[]any{"config", "set", "maxmemory-policy", "noeviction"}, "maxmemory-policy is volatile-lru", false,
		},
		"eviction once there is a limit": {
			[]any{"config", "set", "maxmemory-policy", "allkeys-lru"},
			[]any{"config", "set", "maxmemory-policy", "noeviction"}, "maxmemory-policy is allkeys-lru", false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			socket := privateServer(t).Options().Addr
			synctest.Test(t, func(t *testing.T) {
				client, ctx := closeLater(t, goredis.NewClient(&goredis.Options{Network: "unix", Addr: socket})), t.Context()
				s, err := New(ctx, client, Options{})
				expect.NoError(t, err)

				expect.NoError(t, client.Do(ctx, c.change...).Err())
				expect.ErrorWith(t, ignore(New(ctx, client, Options{})), c.want)
				time.Sleep(settingsTTL)
				for _, m := range methods(ctx, s) {
					err := m.run()
					wantDontKnow(t, m.name, err)
					expect.ErrorWith(t, err, c.want)
				}
				vouched, err := New(ctx, client, Options{AssumeDurable: true, KeyPrefix: "vouched:"})
				if c.canVouch {
					expect.NoError(t, err)
					time.Sleep(settingsTTL)
					expect.NoError(t, vouched.RaiseMark(ctx, key, 1))
				} else {
					expect.ErrorWith(t, err, c.want)
				}

				expect.NoError(t, client.Do(ctx, c.undo...).Err())
				for _, m := range methods(ctx, s) {
					expect.NoError(t, m.run())
				}
			})
		})
	}
}

func TestServerWithoutINFONeedsVouchingFor(t *testing.T) {
	client := privateServer(t, "--rename-command", "INFO", "")
	expect.ErrorWith(t, ignore(New(t.Context(), client, Options{})), "Options.AssumeDurable")
	expect.NoError(t, ignore(New(t.Context(), client, Options{AssumeDurable: true})))
}

func TestSettingsAreReadOnceASecond(t *testing.T) {
	socket := privateServer(t).Options().Addr
	synctest.Test(t, func(t *testing.T) {
		client, ctx := closeLater(t, goredis.NewClient(&goredis.Options{Network: "unix", Addr: socket})), t.Context()
		s, err := New(ctx, client, Options{})
		expect.NoError(t, err)
		for range 25 {
			time.Sleep(settingsTTL / 10)
			expect.NoError(t, ignore(s.GetMarks(ctx, issuer, []string{key.ID})))
		}
		if stats := client.InfoMap(ctx, "commandstats").Item("Commandstats", "cmdstat_info"); !strings.HasPrefix(stats, "calls=3,") {
			t.Errorf("INFO has %s, want 3 calls", stats)
		}
	})
}

func TestOneMasterThatIsDownLeavesTheOthers(t *testing.T) {
	down, _, _ := strings.Cut(expect.Env(t, "OAUTHMCP_TEST_REDIS_CLUSTER"), ",")
	cluster := clusterClient(t, nil).(*goredis.ClusterClient)
	s := &Store{client: cluster, prefix: "never-written:"}
	expect.NoError(t, cluster.ForEachMaster(t.Context(), func(_ context.Context, master *goredis.Client) error {
		if master.Options().Addr == down {
			master.AddHook(failingInfo{})
		}
		return nil
	}))
	outages := 0
	for i := range 30 {
		k := storage.Key{Issuer: issuer, ID: fmt.Sprintf("%02x", i)}
		master, err := cluster.MasterForKey(t.Context(), s.recordKeys("code", k)[0])
		expect.NoError(t, err)
		_, err = s.GetCode(t.Context(), k)
		if master.Options().Addr == down {
			outages++
			expect.ErrorWith(t, err, down)
		} else if !errors.Is(err, storage.ErrNotFound) {
			t.Errorf("at a master that is up: %v", err)
		}
	}
	if outages == 0 || outages == 30 {
		t.Errorf("%d of 30 keys are at one master", outages)
	}
	wantDontKnow(t, "New", ignore(New(t.Context(), cluster, Options{KeyPrefix: s.prefix})))
}

type failingInfo struct{}

func (failingInfo) DialHook(next goredis.DialHook) goredis.DialHook { return next }

func (failingInfo) ProcessPipelineHook(next goredis.ProcessPipelineHook) goredis.ProcessPipelineHook {
	return next
}

func (failingInfo) ProcessHook(next goredis.ProcessHook) goredis.ProcessHook {
	return func(ctx context.Context, cmd goredis.Cmder) error {
		if cmd.Name() == "info" {
			return errors.New("no answer")
		}
		return next(ctx, cmd)
	}
}

// In a bubble our clock starts in 2000, and Redis keeps the real one.
func TestRecordsExpireWhateverTheServersClock(t *testing.T) {
	socket := privateServer(t).Options().Addr
	for name, ahead := range map[string]time.Duration{
		"7 minutes ahead": 7 * time.Minute, "12 minutes ahead": 12 * time.Minute, "a year ahead": 8760 * time.Hour, "a day behind": -24 * time.Hour,
	} {
		ours := time.Now().Add(-ahead)
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				time.Sleep(time.Until(ours))
				client, ctx := closeLater(t, goredis.NewClient(&goredis.Options{Network: "unix", Addr: socket})), t.Context()
				s, err := New(ctx, client, Options{KeyPrefix: name + ":"})
				expect.NoError(t, err)
				expiresAt := time.Now().Add(5 * time.Minute)
				expect.NoError(t, s.AddClient(ctx, storage.Client{Key: key, ExpiresAt: expiresAt}))
				expect.NoError(t, s.CreateCode(ctx, storage.Code{Key: key, ExpiresAt: expiresAt}))
				expect.NoError(t, s.CreateGrant(ctx, storage.Grant{Key: key, Version: 1, ExpiresAt: expiresAt}, []string{"1d"}))
				expect.NoError(t, s.SwapGrant(ctx, storage.Grant{Key: key, Version: 2, ExpiresAt: expiresAt}))
				expect.NoError(t, s.SetMark(ctx, key, 1, expiresAt))

				if err := s.SetMark(ctx, key, 2, expiresAt); !errors.Is(err, storage.ErrConflict) {
					t.Errorf("a replay gets %v, want ErrConflict", err)
				}
				if ids := list(t, s, "1d"); len(ids) != 1 {
					t.Errorf("listed %q, want the grant", ids)
				}
				for _, k := range append(s.grantKeys(key), s.recordKeys("client", key)[0], s.recordKeys("code", key)[0], s.recordKeys("mark", key)[0]) {
					if left := client.PTTL(ctx, k).Val(); left < 5*time.Minute || left > 5*time.Minute+removalLag+time.Second {
						t.Errorf("%s has %v left, want 5 minutes and the lag", k, left)
					}
				}
			})
		})
	}
}
