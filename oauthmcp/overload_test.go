package oauthmcp_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// A smallPool is a database behind four connections, 20 ms away.
type smallPool chan struct{}

const smallPoolCapacity = 200 // calls a second

func newSmallPool() smallPool { return make(smallPool, 4) }

func (p smallPool) use() {
	p <- struct{}{}
	time.Sleep(20 * time.Millisecond)
	<-p
}

func (p smallPool) hook(_ string, call func() error) error {
	p.use()
	return call()
}

// A tally counts the answers to a load.
type tally struct {
	mu sync.Mutex
	// answers are by catalog ID, which is empty for a success.
	answers map[string]int
	slowest map[string]time.Duration
	total   int
}

// offer sends requests at a steady rate, however slowly they are answered, and waits for the last.
func offer(t *testing.T, perSecond int, period time.Duration, send func(i int) *testkit.Response) *tally {
	got := &tally{answers: map[string]int{}, slowest: map[string]time.Duration{}, total: perSecond * int(period/time.Second)}
	var running sync.WaitGroup
	for i := range got.total {
		running.Go(func() {
			began := time.Now()
			r := send(i)
			id := r.ErrorID()
			if (r.Status == 429 || r.Status == 503) && r.Header.Get("Retry-After") == "" {
				t.Errorf("%s has no Retry-After", id)
			}
			got.mu.Lock()
			defer got.mu.Unlock()
			got.answers[id]++
			got.slowest[id] = max(got.slowest[id], time.Since(began))
		})
		time.Sleep(time.Second / time.Duration(perSecond))
	}
	running.Wait()
	return got
}

func TestPastCapacityTheExcessIsTurnedAwayAtOnceAndTheRestIsServed(t *testing.T) {
	const seconds = 8
	for _, load := range []float64{0.9, 2.5} {
		t.Run(fmt.Sprint(load), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := testkit.New(t)
				token := s.Client().SignIn("alice").AccessToken
				s.Call(token).OK()
				s.Store.SetHook(newSmallPool().hook)

				began := time.Now()
				got := offer(t, int(load*smallPoolCapacity), seconds*time.Second, func(int) *testkit.Response { return s.Call(token) })
				if load < 1 {
					if got.answers[""] != got.total {
						t.Errorf("below capacity, the answers are %v", got.answers)
					}
					return
				}
				if goodput := float64(got.answers[""]) / time.Since(began).Seconds(); goodput < 0.95*smallPoolCapacity {
					t.Errorf("%.0f calls a second were served, of a capacity of %d", goodput, smallPoolCapacity)
				}
				if got.answers[""]+got.answers["overloaded"] != got.total || got.slowest["overloaded"] > 0 || got.slowest[""] > time.Second {
					t.Errorf("the answers are %v, and took up to %v", got.answers, got.slowest)
				}
				if lines := strings.Count(s.Log(), "level=ERROR"); lines < 1 || lines > seconds+1 {
					t.Errorf("%d errors were logged in %d seconds", lines, seconds)
				}
				s.Call(token).OK()
			})
		})
	}
}

func TestABurstOrAShortPauseTurnsNobodyAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		token := s.Client().SignIn("alice").AccessToken
		s.Call(token).OK()
		resume := time.Now().Add(450 * time.Millisecond)
		s.Store.SetHook(func(_ string, call func() error) error {
			time.Sleep(time.Until(resume))
			return call()
		})
		if got := offer(t, 1000, time.Second, func(int) *testkit.Response { return s.Call(token) }); got.answers[""] != got.total {
			t.Errorf("the answers are %v", got.answers)
		}
	})
}

func TestOverloadConsumesNoRefreshTokenAndHoldsUpNoRevocation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		c := s.Client()
		alice, bob, carol := c.SignIn("alice"), c.SignIn("bob"), c.SignIn("carol")
		s.Store.SetHook(newSmallPool().hook)
		var crowd sync.WaitGroup
		for range 500 {
			crowd.Go(func() { s.Call(alice.AccessToken) })
		}
		time.Sleep(time.Second)
		c.Refresh(bob.RefreshToken).Fails(503, "overloaded")
		s.TryRegister(namedRegistration(1)).Fails(429, "too_many_anonymous")
		c.Post("revoke", "token", carol.RefreshToken).OK()
		crowd.Wait()

		c.Refresh(bob.RefreshToken).OK()
		s.TryRegister(namedRegistration(1)).OK()
		s.Call(carol.AccessToken).Fails(401, "invalid_token")
	})
}

func TestAFloodOfStrangersStarvesNoCustomer(t *testing.T) {
	stranger := func(s *testkit.Server, i int) *testkit.Client {
		return &testkit.Client{Server: s, ID: fmt.Sprint("unknown-", i), RedirectURI: testkit.RedirectURI}
	}
	withSecret := func(s *testkit.Server, id string) *testkit.Client {
		return &testkit.Client{Server: s, ID: id, Secret: "a guess that is long enough"}
	}
	floods := map[string]func(s *testkit.Server, i int) *testkit.Response{
		"registrations": func(s *testkit.Server, i int) *testkit.Response { return s.TryRegister(namedRegistration(i)) },
		"authorizations": func(s *testkit.Server, i int) *testkit.Response {
			return s.Do(http.MethodGet, stranger(s, i).AuthorizeURL(), "", "Accept", "application/json")
		},
		"refreshes": func(s *testkit.Server, i int) *testkit.Response {
			return withSecret(s, fmt.Sprint("unknown-", i)).Refresh("junk")
		},
		"revocations": func(s *testkit.Server, i int) *testkit.Response {
			return withSecret(s, fmt.Sprint("unknown-", i)).Post("revoke", "token", "junk")
		},
		"a machine's ID": func(s *testkit.Server, _ int) *testkit.Response {
			return withSecret(s, "machine").Post("token", "grant_type", "client_credentials")
		},
	}
	for name, flood := range floods {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := testkit.New(t, func(c *oauthmcp.Config) { c.ClientCredentials = true })
				machine := &testkit.Client{Server: s, ID: "machine", Secret: "the secret of a stored machine"}
				if err := s.ImportClient(t.Context(), oauthmcp.Client{ID: machine.ID, Secrets: []string{machine.Secret}, GrantTypes: []string{"client_credentials"}}); err != nil {
					t.Fatal(err)
				}
				machine.Post("token", "grant_type", "client_credentials").OK()
				confidential := s.Register(`{"redirect_uris":["` + testkit.RedirectURI + `"]}`)
				tokens := confidential.SignIn("alice")
				s.Store.SetHook(newSmallPool().hook)

				const period = 2 * time.Second
				var loads sync.WaitGroup
				loads.Go(func() {
					got := offer(t, 10*smallPoolCapacity, period, func(i int) *testkit.Response { return flood(s, i) })
					if got.answers["too_many_anonymous"] < got.total/2 || got.slowest["too_many_anonymous"] > time.Second {
						t.Errorf("the strangers' answers are %v, and took up to %v", got.answers, got.slowest)
					}
				})
				for what, load := range map[string]struct {
					perSecond int
					send      func(int) *testkit.Response
				}{
					"calls":         {smallPoolCapacity / 2, func(int) *testkit.Response { return s.Call(tokens.AccessToken) }},
					"refreshes":     {5, func(int) *testkit.Response { return confidential.Refresh(tokens.RefreshToken) }},
					"consent pages": {5, func(int) *testkit.Response { return s.Seen(confidential.Authorize("alice")) }},
					"a machine":     {5, func(int) *testkit.Response { return machine.Post("token", "grant_type", "client_credentials") }},
				} {
					loads.Go(func() {
						if got := offer(t, load.perSecond, period, load.send); got.answers[""] != got.total {
							t.Errorf("the answers to %s are %v", what, got.answers)
						}
					})
				}
				loads.Wait()
			})
		})
	}
}

type keyLookup func(key string) (oauthmcp.Principal, error)

func (f keyLookup) VerifyAPIKey(_ context.Context, k oauthmcp.APIKey) (oauthmcp.Principal, error) {
	return f(k.Key)
}

func TestAFloodOfWrongAPIKeysStarvesNoKeyThatHasWorked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newSmallPool()
		var wrong atomic.Int64
		s := testkit.New(t, func(c *oauthmcp.Config) {
			c.APIKeys = keyLookup(func(key string) (oauthmcp.Principal, error) {
				pool.use()
				if !strings.HasPrefix(key, "good-") {
					wrong.Add(1)
					return oauthmcp.Principal{}, oauthmcp.ErrDenied
				}
				return oauthmcp.Principal{Subject: key, Scopes: []string{"notes:read"}}, nil
			})
		})
		good := func(i int) *testkit.Response { return s.Call(fmt.Sprint("good-", i)) }
		if got := offer(t, 2*smallPoolCapacity, time.Second, good); got.answers[""] != got.total {
			t.Errorf("without a flood, the answers to new keys are %v", got.answers)
		}

		var flood sync.WaitGroup
		flood.Go(func() {
			offer(t, 10*smallPoolCapacity, 2*time.Second, func(i int) *testkit.Response { return s.Call(fmt.Sprint("junk-", i)) })
		})
		if got := offer(t, smallPoolCapacity/2, 2*time.Second, good); got.answers[""] != got.total {
			t.Errorf("in a flood, the answers are %v", got.answers)
		}
		flood.Wait()
		if wrong.Load() > 1000 {
			t.Errorf("the host looked up %d of 4,000 wrong keys", wrong.Load())
		}
	})
}

func TestAShareRecoversFromABurstUnderALoadThatFitsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		c := s.Register(namedRegistration(0))
		authorize := func(int) *testkit.Response {
			return s.Do(http.MethodGet, c.AuthorizeURL(), "", "Cookie", "user=alice", "Accept", "application/json")
		}
		// A whole share then makes 80 lookups a second, and a flooded one 20.
		s.Store.SetHook(func(method string, call func() error) error {
			if method == "GetClient" {
				time.Sleep(100 * time.Millisecond)
			}
			return call()
		})
		const steady = 40
		if got := offer(t, steady, 2*time.Second, authorize); got.answers[""] != got.total {
			t.Fatalf("before the burst, the answers are %v", got.answers)
		}
		if got := offer(t, 10*steady, time.Second, authorize); got.answers["too_many_anonymous"] == 0 {
			t.Fatalf("in the burst, the answers are %v", got.answers)
		}
		offer(t, steady, 2*time.Second, authorize)
		if got := offer(t, steady, 5*time.Second, authorize); got.answers[""] != got.total {
			t.Errorf("after the burst, the answers are %v", got.answers)
		}
	})
}

func TestAFloodWithTheIDOfAKeyedMachineStarvesNoMachineWithASecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, key := testkit.New(t, func(c *oauthmcp.Config) { c.ClientCredentials = true }), newClientKey()
		keyed := &testkit.Client{Server: s, ID: "keyed"}
		machine := &testkit.Client{Server: s, ID: "machine", Secret: "the secret of a stored machine"}
		for _, c := range []oauthmcp.Client{{ID: keyed.ID, JWKS: key.set()}, {ID: machine.ID, Secrets: []string{machine.Secret}}} {
			c.GrantTypes = []string{"client_credentials"}
			if err := s.ImportClient(t.Context(), c); err != nil {
				t.Fatal(err)
			}
		}
		asMachine(keyed, key.proof(keyed, nil)...).OK()
		asMachine(machine).OK()
		s.Store.SetHook(newSmallPool().hook)

		var flood sync.WaitGroup
		flood.Go(func() {
			got := offer(t, 10*smallPoolCapacity, 2*time.Second, func(int) *testkit.Response { return asMachine(keyed) })
			if got.answers["too_many_anonymous"] < got.total/2 {
				t.Errorf("the strangers' answers are %v", got.answers)
			}
		})
		if got := offer(t, 10, 2*time.Second, func(int) *testkit.Response { return asMachine(machine) }); got.answers[""] != got.total {
			t.Errorf("the machine's answers are %v", got.answers)
		}
		flood.Wait()
	})
}

func TestAFloodOfStrangersCutsNoStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t, func(c *oauthmcp.Config) { c.EntitlementTTL, c.CallTimeout = time.Second, time.Second })
		c := s.Client()
		var streams []context.Context
		for i := range 20 {
			streams = append(streams, openGuardedStream(t, s, c.SignIn(fmt.Sprint("user", i)).AccessToken))
		}
		s.Store.SetHook(newSmallPool().hook)
		got := offer(t, 10*smallPoolCapacity, 3*time.Second, func(i int) *testkit.Response { return s.TryRegister(namedRegistration(i)) })
		s.Store.SetHook(nil)
		time.Sleep(time.Second) // for the checks that are under way
		if n := countCut(streams); n > 0 || got.answers["too_many_anonymous"] == 0 {
			t.Errorf("%d streams were cut, and the strangers' answers are %v", n, got.answers)
		}
	})
}

func TestAFloodWithARevokedTokenStarvesNoCustomer(t *testing.T) {
	for name, flood := range map[string]func(c *testkit.Client, revoked *testkit.Response) *testkit.Response{
		"calls": func(c *testkit.Client, revoked *testkit.Response) *testkit.Response {
			return c.Server.Call(revoked.AccessToken)
		},
		"refreshes": func(c *testkit.Client, revoked *testkit.Response) *testkit.Response {
			return c.Refresh(revoked.RefreshToken)
		},
		"revocations": func(c *testkit.Client, revoked *testkit.Response) *testkit.Response {
			return c.Post("revoke", "token", revoked.RefreshToken)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := testkit.New(t)
				c := s.Client()
				alice, revoked := c.SignIn("alice"), c.SignIn("bob")
				c.Post("revoke", "token", revoked.RefreshToken).OK()
				s.Store.SetHook(newSmallPool().hook)

				var strangers sync.WaitGroup
				strangers.Go(func() {
					offer(t, 10*smallPoolCapacity, 2*time.Second, func(int) *testkit.Response { return flood(c, revoked) })
				})
				if got := offer(t, smallPoolCapacity/2, 2*time.Second, func(int) *testkit.Response { return s.Call(alice.AccessToken) }); got.answers[""] != got.total {
					t.Errorf("the answers are %v", got.answers)
				}
				strangers.Wait()
				time.Sleep(time.Second)
				s.Call(revoked.AccessToken).Fails(401, "invalid_token")
			})
		})
	}
}
