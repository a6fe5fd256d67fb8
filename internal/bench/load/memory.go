package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

const (
	largestBody = 4 << 20
	scimToken   = "token-for-load"
)

// unfinishedBodies holds connections open whose largest allowed body lacks its last byte.
func unfinishedBodies(r *run) error {
	s, err := r.startNearStore("-public-discovery")
	if err != nil {
		return err
	}
	customers, err := s.signInAll(r.size(workers))
	if err != nil {
		return err
	}
	host, connections := strings.TrimPrefix(s.url, "http://"), r.size(2000)
	request := fmt.Appendf(nil, "POST /mcp HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
		host, largestBody, strings.Repeat(" ", largestBody-1))

	var calls tally
	extra, err := s.extraMemory(func() error {
		var senders sync.WaitGroup
		defer senders.Wait()
		for range connections {
			conn, err := net.Dial("tcp", host)
			if err != nil {
				return err
			}
			r.atEnd(conn.Close)
			senders.Go(func() {
				_ = conn.SetWriteDeadline(time.Now().Add(r.period()))
				_, _ = conn.Write(request) // which fails once the server has refused
			})
		}
		calls = offerCalls(customers, 100, r.period())
		return nil
	})
	if err != nil {
		return err
	}
	// Strangers have a quarter of BodyBudget and 16 KiB each. The heap grows to twice what is live,
	// and a connection costs about as much again as its free bytes.
	limit := 2 * (32<<20 + connections*48<<10) / 1e6
	r.report(fmt.Sprintf("%d tokenless requests with unfinished 4 MiB bodies", connections),
		fmt.Sprintf("%d MB more memory; %.1f%% of signed-in calls served", extra, calls.percentServed()),
		fmt.Sprintf("under %d MB; all served", limit), extra < limit && calls.percentServed() == 100)
	return nil
}

func (s *server) scim(method, path, body string) answer {
	return s.send(method, "/scim/v2/acme/"+path, body, "Authorization", "Bearer "+scimToken)
}

// fill repeats an item in place of "…", up to the largest body.
func fill(frame, item string) string {
	return strings.Replace(frame, "…", strings.Repeat(item+",", (largestBody-len(frame))/(len(item)+1)-1)+item, 1)
}

func largeSCIM(r *run) error {
	tenants := filepath.Join(r.dir, "tenants.json")
	err := os.WriteFile(tenants, fmt.Appendf(nil, `{"tenants":[{"id":"acme","identity_providers":[{"issuer":"https://idp.example"}],"scim":{"token_sha256":["%x"]}}]}`,
		sha256.Sum256([]byte(scimToken))), 0o600)
	if err != nil {
		return err
	}
	s, err := r.startNearStore("-tenants", tenants)
	if err != nil {
		return err
	}
	const target, limit = "under 150 MB", 150

	extra, err := s.extraMemory(s.sendWorstSCIMBodies)
	if err != nil {
		return err
	}
	r.report("The worst 4 MiB SCIM bodies, one after another", fmt.Sprintf("%d MB more memory", extra), target, extra < limit)

	users, groups := r.size(10_000), r.size(100)
	if err := s.provision(users, groups); err != nil {
		return err
	}
	extra, err = s.extraMemory(func() error { return s.scim(http.MethodGet, "Groups", "").want(http.StatusOK, "the list of groups") })
	if err != nil {
		return err
	}
	r.report(fmt.Sprintf("A SCIM list of %d groups of %d members", groups, users), fmt.Sprintf("%d MB more memory", extra), target, extra < limit)
	return nil
}

// sendWorstSCIMBodies sends the shapes that allocate the most, of those in TestNoBodyTakesMuchMemory.
func (s *server) sendWorstSCIMBodies() error {
	for _, c := range []struct {
		path, body string
		status     int
	}{
		{"Users", fill(`{"userName":"a","x":[…]}`, `{"":0}`), http.StatusRequestEntityTooLarge},
		{"Users", fill(`{"userName":"a","emails":[…]}`, `""`), http.StatusRequestEntityTooLarge},
		{"Users", fill(`{"userName":"a","…":0}`, `\nAAAAAAA`), http.StatusRequestEntityTooLarge},
		{"Users", fill(`{"active":false,"userName":"…"}`, strings.Repeat("\xff", 99)), http.StatusBadRequest},
		{"Groups", fill(`{"displayName":"large","members":[…]}`, `{"value":"00000000000000000000000000000000"}`), http.StatusCreated},
	} {
		if err := s.scim(http.MethodPost, c.path, c.body).want(c.status, fmt.Sprintf("%.40q", c.body)); err != nil {
			return err
		}
	}
	return nil
}

// provision makes groups that each have every user.
func (s *server) provision(users, groups int) error {
	members := make([]string, users)
	err := inParallel(users, func(i int) error {
		a := s.scim(http.MethodPost, "Users", fmt.Sprintf(`{"userName":"person-%d"}`, i))
		if err := a.want(http.StatusCreated, "a new user"); err != nil {
			return err
		}
		var user struct{ ID string }
		err := json.Unmarshal([]byte(a.body), &user)
		members[i] = fmt.Sprintf(`{"value":%q}`, user.ID)
		return err
	})
	for i := 0; i < groups && err == nil; i++ {
		group := fmt.Sprintf(`{"displayName":"group-%d","members":[%s]}`, i, strings.Join(members, ","))
		err = s.scim(http.MethodPost, "Groups?excludedAttributes=members", group).want(http.StatusCreated, "a new group")
	}
	return err
}
