package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const recoveryTarget = "within 15 s, and nobody signed out"

// recovery returns how long it takes until a refresh and a call both work. Any answer but a 503
// before that would have signed the customer out.
func (c *customer) recovery() (time.Duration, error) {
	for began := time.Now(); time.Since(began) < 3*time.Minute; time.Sleep(100 * time.Millisecond) {
		a := c.refresh()
		if a.status == http.StatusOK {
			if err := c.take(a, http.StatusOK); err != nil {
				return 0, err
			}
			a = c.call()
		}
		if a.status != http.StatusServiceUnavailable {
			return time.Since(began).Round(100 * time.Millisecond), a.want(http.StatusOK, "a request after the outage")
		}
	}
	return 0, errors.New("the server did not recover")
}

func partition(r *run) error {
	s, err := r.startFarFromStore()
	if err != nil {
		return err
	}
	customers, err := s.signInAll(1)
	if err != nil {
		return err
	}
	s.network.Stall()
	during := make(chan tally, 1)
	go func() { during <- offerCalls(customers, 50, 2*r.period()) }()
	time.Sleep(2 * r.period())
	s.network.Heal()
	refresher := *customers[0] // the calls that still run read the original
	took, err := refresher.recovery()
	got := <-during
	if err != nil {
		return err
	}
	retryable := len(got.with(http.StatusOK))+len(got.with(http.StatusServiceUnavailable)) == len(got.answers)
	r.report(fmt.Sprintf("A partition of %v heals", 2*r.period()), fmt.Sprintf("serving after %v; calls in it got %s", took, got.statuses()),
		recoveryTarget, took < 15*time.Second && retryable)
	return nil
}

// failover promotes the standby of .ci/services. The old primary stays up, read-only, with the
// server's connections open and a grant that the new one revokes.
func failover(r *run) error {
	pair, err := serviceURL("OAUTHMCP_TEST_POSTGRES_PAIR")
	if err != nil {
		return err
	}
	setParam(pair, "target_session_attrs", "read-write")
	primary, standby, err := r.findNodes(pair)
	if err != nil {
		return err
	}
	if err := r.useNewSchema(pair); err != nil {
		return err
	}
	s, err := r.start(pair)
	if err != nil {
		return err
	}
	customers, err := s.signInAll(2)
	if err != nil {
		return err
	}
	if err := promote(primary, standby); err != nil {
		return err
	}
	replica, err := r.start(pair, "-issuer", s.url)
	if err != nil {
		return err
	}
	leaver := *customers[1]
	leaver.server = replica
	if err := leaver.post("revoke", url.Values{"token": {leaver.Refresh}}).want(http.StatusOK, "a revocation"); err != nil {
		return err
	}
	revoked := customers[1].call()
	took, err := customers[0].recovery()
	if err != nil {
		return err
	}
	if err := customers[1].call().want(http.StatusUnauthorized, "a revoked token"); err != nil {
		return err
	}
	r.report("A standby is promoted", fmt.Sprintf("serving after %v; a token revoked on the new primary got %d at once", took, revoked.status),
		recoveryTarget+"; no answer from the old node", took < 15*time.Second && revoked.status != http.StatusOK)
	return nil
}

// findNodes returns the addresses of a pair's nodes. At the end of the run it makes the present
// primary a standby of the other, so that there is a pair again.
func (r *run) findNodes(pair *url.URL) (primary, standby string, err error) {
	var primaryNumber int
	for n, host := range strings.Split(pair.Host, ",") {
		node := *pair
		node.Host = host
		setParam(&node, "target_session_attrs", "any")
		var isStandby bool
		if err := execute(node.String(), "SELECT pg_is_in_recovery()", &isStandby); err != nil {
			return "", "", err
		}
		if isStandby {
			standby = node.String()
		} else {
			primary, primaryNumber = node.String(), n
		}
	}
	if primary == "" || standby == "" {
		return "", "", errors.New("OAUTHMCP_TEST_POSTGRES_PAIR is not a primary and a standby")
	}
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/gooauthmcp/go-oauthmcp").Output()
	if err != nil {
		return "", "", err
	}
	r.atEnd(func() error {
		var wasPromoted bool
		if err := execute(standby, "SELECT NOT pg_is_in_recovery()", &wasPromoted); err != nil || !wasPromoted {
			return err
		}
		script := filepath.Join(strings.TrimSpace(string(root)), ".ci", "services")
		out, err := exec.Command(script, "standby", os.Getenv("OAUTHMCP_TEST_SERVICES"), strconv.Itoa(primaryNumber)).CombinedOutput()
		if err != nil {
			return fmt.Errorf("making a new standby: %w\n%s", err, out)
		}
		return nil
	})
	return primary, standby, nil
}

// promote waits until the standby has every write, as a synchronous one would.
func promote(primary, standby string) error {
	var written string
	err := errors.Join(
		execute(primary, "ALTER SYSTEM SET default_transaction_read_only = on"),
		execute(primary, "SELECT pg_reload_conf()"),
		execute(primary, "SELECT pg_current_wal_flush_lsn()::text", &written),
	)
	for caughtUp := false; err == nil && !caughtUp; time.Sleep(50 * time.Millisecond) {
		err = execute(standby, "SELECT pg_last_wal_replay_lsn() >= '"+written+"'", &caughtUp)
	}
	if err != nil {
		return err
	}
	return execute(standby, "SELECT pg_promote()")
}
