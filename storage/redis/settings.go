package redis

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"golang.org/x/sync/singleflight"
)

const (
	// settingsTTL is how long a server's settings are trusted once they have passed.
	settingsTTL = time.Second
	// settingsTimeout bounds a check, which outlives the call that began it.
	settingsTimeout = 5 * time.Second
)

// A settingsCheck remembers when one master last showed that it keeps its records.
// Each master has its own, so one that is down does not fail the calls to the others.
type settingsCheck struct {
	passedAt atomic.Pointer[time.Time]
	running  singleflight.Group
}

// checkEveryMaster is the check at start-up.
func (s *Store) checkEveryMaster(ctx context.Context) error {
	_, err := await(ctx, func() (struct{}, error) {
		cluster, ok := s.client.(*goredis.ClusterClient)
		if !ok {
			return struct{}{}, s.checkMaster(ctx, "", s.client)
		}
		return struct{}{}, cluster.ForEachMaster(ctx, func(ctx context.Context, master *goredis.Client) error {
			return s.checkMaster(ctx, master.Options().Addr, master)
		})
	})
	return err
}

// checkMasters fails if a server that would run one of the calls may forget records.
func (s *Store) checkMasters(ctx context.Context, calls ...invocation) error {
	cluster, ok := s.client.(*goredis.ClusterClient)
	if !ok {
		return s.checkMaster(ctx, "", s.client)
	}
	for _, c := range calls {
		master, err := cluster.MasterForKey(ctx, c.keys[0])
		if err != nil {
			return err
		}
		if err := s.checkMaster(ctx, master.Options().Addr, master); err != nil {
			cluster.ReloadState(ctx) // The slot may have a new master.
			return fmt.Errorf("%s: %w", master.Options().Addr, err)
		}
	}
	return nil
}

// checkMaster reads a server's settings, unless they have passed within settingsTTL.
func (s *Store) checkMaster(ctx context.Context, address string, server goredis.Cmdable) error {
	stored, ok := s.settingsChecks.Load(address)
	if !ok {
		stored, _ = s.settingsChecks.LoadOrStore(address, new(settingsCheck))
	}
	check := stored.(*settingsCheck)
	if at := check.passedAt.Load(); at != nil && time.Since(*at) < settingsTTL {
		return nil
	}
	_, err, _ := check.running.Do("", func() (any, error) {
		// Others share the answer, so one caller's cancellation must not end it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settingsTimeout)
		defer cancel()
		found, err := await(ctx, func() (settings, error) { return readSettings(ctx, server) })
		if err != nil {
			return nil, fmt.Errorf("reading the server's settings: %w", errors.Unwrap(err))
		}
		if err := found.check(s.assumeDurable); err != nil {
			return nil, err
		}
		check.passedAt.Store(new(time.Now()))
		return nil, nil
	})
	return err
}

// settings decide whether a server keeps its records. One that it does not report is empty.
type settings struct{ evictionPolicy, appendOnly string }

// readSettings asks INFO, since managed services withhold CONFIG. It names no
// section, since not all of them take more than one.
func readSettings(ctx context.Context, server goredis.Cmdable) (settings, error) {
	info := server.InfoMap(ctx)
	err := info.Err()
	if goredis.HasErrorPrefix(err, "NOPERM") || goredis.HasErrorPrefix(err, "unknown command") {
		return settings{}, nil
	}
	return settings{
		evictionPolicy: info.Item("Memory", "maxmemory_policy"),
		appendOnly:     info.Item("Persistence", "aof_enabled"),
	}, err
}

func (s settings) check(assumeDurable bool) error {
	const vouch = "for a managed service that neither loses nor evicts keys, set Options.AssumeDurable"
	switch {
	case s.evictionPolicy != "" && s.evictionPolicy != "noeviction":
		// Also with no maxmemory: setting one would evict at once, before the next check.
		return fmt.Errorf("maxmemory-policy is %s, which can sign people out and forget revocations; set it to noeviction", s.evictionPolicy)
	case assumeDurable:
		return nil
	case s.appendOnly == "0":
		return errors.New(`appendonly is off, so a crash would sign people out and undo revocations; run "CONFIG SET appendonly yes" and put "appendonly yes" in redis.conf, or, ` + vouch)
	case s.appendOnly != "1" || s.evictionPolicy == "":
		return errors.New("INFO does not say whether the server keeps its records (aof_enabled, maxmemory_policy); let this user run INFO, or, " + vouch)
	}
	return nil
}
