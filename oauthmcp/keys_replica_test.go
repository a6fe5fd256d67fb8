package oauthmcp_test

import (
	"crypto/rand"
	"encoding/base64"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/seal"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/internal/token"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

var secondKey, thirdKey = oauthmcp.Key{2}, oauthmcp.Key{3}

func holdingKeys(keys ...oauthmcp.Key) testkit.Option {
	return func(c *oauthmcp.Config) { c.Keys = keys }
}

func revokingKeys(entries ...string) testkit.Option {
	return func(c *oauthmcp.Config) { c.RevokedKeys = entries }
}

const machineClientSecret = "a secret that is long enough for any check"

// withMachines adds two clients that get a grant in one request.
func withMachines(c *oauthmcp.Config) {
	c.ClientCredentials = true
	for _, id := range []string{"cron", "backup"} {
		c.Clients = append(c.Clients, oauthmcp.Client{ID: id, Secrets: []string{machineClientSecret}, GrantTypes: []string{"client_credentials"}})
	}
}

func machineGrant(s *testkit.Server, id string) *testkit.Response {
	return (&testkit.Client{Server: s, ID: id, Secret: machineClientSecret}).Post("token", "grant_type", "client_credentials")
}

// asTheReleaseLeftIt removes the key record, which is all that the release did not write.
func asTheReleaseLeftIt(s *testkit.Server) {
	key := storage.Key{Issuer: s.Issuer(), ID: grant.KeyRecordID}
	if _, err := s.Store.Inner.GetGrant(s.T.Context(), key); err != nil {
		s.T.Fatal(err)
	}
	if err := s.Store.Inner.DeleteGrant(s.T.Context(), key); err != nil {
		s.T.Fatal(err)
	}
	time.Sleep(time.Second)
}

// droppingTheKeyEarly rotates s's key, and drops it while it still has grants.
func droppingTheKeyEarly(s *testkit.Server) *testkit.Server {
	s.Another(holdingKeys(secondKey, testkit.Key)).Client().SignIn("zoe")
	return s.Another(holdingKeys(secondKey))
}

// onBothStores runs test with a key record and without. It calls upgrade once it has its grants.
func onBothStores(t *testing.T, test func(t *testing.T, s *testkit.Server, upgrade func())) {
	runWithFakeClock(t, "with a key record", func(t *testing.T) { test(t, testkit.New(t, withMachines), func() {}) })
	runWithFakeClock(t, "as the release left it", func(t *testing.T) {
		s := testkit.New(t, withMachines)
		test(t, s, func() { asTheReleaseLeftIt(s) })
	})
}

// underAMadeUpKey returns a well-formed access token.
func underAMadeUpKey(t *testing.T, secret token.Secret, life time.Duration) string {
	ring, err := seal.NewRing(testkit.Issuer, [][]byte{[]byte(rand.Text())})
	expect.NoError(t, err)
	return token.Encode(ring, token.Token{Kind: token.Access, Secret: secret, Generation: 1, ExpiresAt: time.Now().Add(life).UnixMilli()})
}

func TestAReplicaWithTheWrongKeySignsNobodyOut(t *testing.T) {
	onBothStores(t, func(t *testing.T, s *testkit.Server, upgrade func()) {
		c := s.Client()
		tokens, code := c.SignIn("alice"), c.Code("bob")
		machineGrant(s, "cron").OK()
		upgrade()

		// Each request is the first that its replica sees.
		wrong := func() *testkit.Server { return s.Another(holdingKeys(secondKey)) }
		for range 2 {
			wrong().Call(tokens.AccessToken).Fails(503, "unavailable")
			c.At(wrong()).Refresh(tokens.RefreshToken).Fails(503, "unavailable")
			c.At(wrong()).Redeem(code).Fails(503, "unavailable")
			c.At(wrong()).Post("revoke", "token", tokens.RefreshToken).Fails(503, "unavailable")
			c.At(wrong()).Post("revoke", "token", tokens.AccessToken).Fails(503, "unavailable")
			machineGrant(wrong(), "cron").Fails(503, "unavailable")
		}
		logNames(t, s, "put the original key in Config.Keys", "Config.RevokedKeys")

		busy := wrong()
		if calls := s.Store.Calls(func() {
			for range 50 {
				busy.Call(tokens.AccessToken).Fails(503, "unavailable")
			}
		}); len(calls) > 2 {
			t.Errorf("50 requests called %v", calls)
		}
		machineGrant(busy, "backup").Fails(503, "unavailable")

		right := s.Another()
		right.Call(tokens.AccessToken).OK()
		c.At(right).Refresh(tokens.RefreshToken).OK()
		c.At(right).Redeem(code).OK()
		machineGrant(s.Another(), "backup").OK()
	})
}

func TestAReplicaWithTheWrongKeyGivesNoCode(t *testing.T) {
	onBothStores(t, func(_ *testing.T, s *testkit.Server, upgrade func()) {
		c := s.Client()
		c.SignIn("alice")
		upgrade()
		wrong := s.Another(holdingKeys(secondKey), func(config *oauthmcp.Config) { config.FirstPartyClients = []string{c.ID} })
		wrong.Seen(wrong.Open(wrong.Browser("bob"), c.At(wrong).AuthorizeURL())).Fails(503, "unavailable")
		s.Call(c.At(s.Another()).SignIn("bob").AccessToken).OK()
	})
}

func TestOfTwoKeysThatRaceOnAnEmptyStoreOneWins(t *testing.T) {
	for range 20 {
		s := testkit.New(t, withMachines)
		replicas := []*testkit.Server{s, s.Another(holdingKeys(secondKey))}
		var statuses [2]int
		var all sync.WaitGroup
		for i, replica := range replicas {
			all.Go(func() { statuses[i] = machineGrant(replica, "cron").Status })
		}
		all.Wait()
		if statuses != [2]int{200, 503} && statuses != [2]int{503, 200} {
			t.Fatalf("the replicas answered %v", statuses)
		}
	}
}

// Nothing tells a store of the release from an empty one to a client and a subject that are both new.
func TestAWrongKeyThatIsRecordedFirstSignsNobodyOut(t *testing.T) {
	runWithFakeClock(t, "", func(t *testing.T) {
		s := testkit.New(t, withMachines)
		c := s.Client()
		tokens := c.SignIn("alice")
		asTheReleaseLeftIt(s)
		stray := machineGrant(s.Another(holdingKeys(secondKey)), "cron").OK()

		c.At(s.Another(holdingKeys(secondKey))).Refresh(tokens.RefreshToken).Fails(503, "unavailable")
		right := s.Another()
		right.Call(stray.AccessToken).Fails(503, "unavailable")
		renewed := c.At(right).Refresh(tokens.RefreshToken).OK()
		machineGrant(s.Another(), "backup").OK()
		s.Another(holdingKeys(secondKey)).Call(renewed.AccessToken).Fails(503, "unavailable")
	})
}

func TestForgedKeysCostLittleAndHarmNobody(t *testing.T) {
	onBothStores(t, func(t *testing.T, s *testkit.Server, upgrade func()) {
		c := s.Client()
		tokens := c.SignIn("mallory")
		upgrade()
		ring, err := seal.NewRing(testkit.Issuer, [][]byte{testkit.Key[:]})
		expect.NoError(t, err)
		own, _ := token.Decode(ring, token.Access, tokens.AccessToken)

		restarted := s.Another()
		restarted.Call(underAMadeUpKey(t, token.NewSecret(), time.Minute)).Fails(401, "invalid_token")
		restarted.Call(underAMadeUpKey(t, own.Secret, time.Minute)).Fails(401, "invalid_token")
		calls := s.Store.Calls(func() {
			for i := range 300 {
				restarted.Call(underAMadeUpKey(t, token.NewSecret(), time.Duration(i)*time.Minute)).Fails(401, "invalid_token")
			}
		})
		if len(calls) > 8 {
			t.Errorf("300 forgeries made %d calls", len(calls))
		}
		restarted.Call(tokens.AccessToken).OK()
		signInAndUse(c.At(restarted))
	})
}

func TestAFloodOfForgeriesDoesNotMakeAWrongKeyRefuse(t *testing.T) {
	onBothStores(t, func(t *testing.T, s *testkit.Server, upgrade func()) {
		tokens := s.Client().SignIn("alice")
		upgrade()
		right, wrong := s.Another(), s.Another(holdingKeys(secondKey))
		for range 50 {
			forged := underAMadeUpKey(t, token.NewSecret(), time.Minute)
			right.Call(forged)
			wrong.Call(forged)
		}
		wrong.Call(tokens.AccessToken).Fails(503, "unavailable")
		machineGrant(right, "cron").OK()
		right.Call(tokens.AccessToken).OK()
	})
}

func TestReplacingALeakedKeyTakesOneStep(t *testing.T) {
	for name, entry := range map[string]func(log string) string{
		"by the key": func(string) string { return base64.StdEncoding.EncodeToString(testkit.Key[:]) },
		"by the fingerprint in the log": func(log string) string {
			return regexp.MustCompile(`fingerprints \[(\w+)\]`).FindStringSubmatch(log)[1]
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBothStores(t, func(_ *testing.T, s *testkit.Server, upgrade func()) {
				c := s.Client()
				old := c.SignIn("alice")
				upgrade()
				s.Another(holdingKeys(secondKey)).Call(old.AccessToken).Fails(503, "unavailable")

				step := revokingKeys(entry(s.Log()))
				replaced := s.Another(holdingKeys(secondKey), step)
				replaced.Call(old.AccessToken).Fails(401, "invalid_token")
				c.At(replaced).Refresh(old.RefreshToken).Fails(400, "invalid_refresh_token")
				fresh := c.At(replaced).SignIn("alice")
				replaced.Call(fresh.AccessToken).OK()

				// The step excuses no other key, and the leaked one is now the wrong one.
				for _, wrong := range []*testkit.Server{s.Another(holdingKeys(thirdKey), step), s.Another()} {
					wrong.Call(fresh.AccessToken).Fails(503, "unavailable")
					machineGrant(wrong, "cron").Fails(503, "unavailable")
				}
			})
		})
	}
}

func TestRevokedKeysAreChecked(t *testing.T) {
	for entry, want := range map[string]string{
		"hunter2": "RevokedKeys[0]", base64.StdEncoding.EncodeToString(testkit.Key[:]): "is also Keys[0]",
	} {
		config := testkit.New(t).Config
		config.RevokedKeys = []string{entry}
		if _, err := oauthmcp.New(config); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), entry) {
			t.Errorf("got %v, want an error with %q and without the entry", err, want)
		}
	}
}

func TestRotationNeedsNoFurtherStep(t *testing.T) {
	const idle = 90 * 24 * time.Hour
	onBothStores(t, func(_ *testing.T, s *testkit.Server, upgrade func()) {
		c := s.Client()
		tokens := c.SignIn("alice")
		upgrade()
		old := testkit.Key
		for _, next := range []oauthmcp.Key{secondKey, thirdKey} {
			for _, keys := range [][]oauthmcp.Key{{old, next}, {next, old}, {old, next}, {next, old}, {next, old}, {next}} {
				replica := s.Another(holdingKeys(keys...))
				tokens = c.At(replica).Refresh(tokens.RefreshToken).OK()
				signInAndUse(c.At(replica))
				// A replica that was left out of the rotation.
				if keys[0] == next {
					s.Another(holdingKeys(old)).Call(tokens.AccessToken).Fails(503, "unavailable")
				}
				time.Sleep(idle * 2 / 3)
			}
			old = next
		}
	})
	runWithFakeClock(t, "with no traffic at all", func(t *testing.T) {
		s := testkit.New(t, withMachines)
		s.Client().SignIn("alice")
		time.Sleep(idle - time.Second)
		machineGrant(s.Another(holdingKeys(secondKey)), "cron").Fails(503, "unavailable")
		time.Sleep(time.Second)
		machineGrant(s.Another(holdingKeys(secondKey)), "cron").OK()
	})
}

func TestTheKeyRecordLastsWhileItsKeyIsUsed(t *testing.T) {
	runWithFakeClock(t, "", func(t *testing.T) {
		s := testkit.New(t, withMachines)
		c := s.Client()
		tokens := c.SignIn("alice")
		for range 4 {
			time.Sleep(80 * 24 * time.Hour)
			machineGrant(s.Another(holdingKeys(secondKey)), "cron").Fails(503, "unavailable")
			tokens = c.Refresh(tokens.RefreshToken).OK()
		}
		time.Sleep(time.Hour)
		if calls := s.Store.Calls(func() { c.Refresh(tokens.RefreshToken).OK() }); len(calls) != 3 {
			t.Errorf("a refresh called %v, want no call for the key record", calls)
		}
	})
}

func TestEachCallForTheKeyRecordMayFail(t *testing.T) {
	first := testkit.New(t, withMachines)
	calls := first.Store.Calls(func() { machineGrant(first, "cron").OK() })
	for broken := range calls {
		for _, lands := range []bool{false, true} {
			s, n := testkit.New(t, withMachines), -1
			s.Store.SetHook(func(_ string, call func() error) error {
				n++
				if n != broken {
					return call()
				}
				if lands {
					_ = call()
				}
				return testkit.ErrOutage
			})
			machineGrant(s, "cron").Fails(503, "unavailable")
			s.Store.SetHook(nil)
			machineGrant(s, "cron").OK()
			machineGrant(s.Another(holdingKeys(secondKey)), "backup").Fails(503, "unavailable")
		}
	}
}

func TestAMemoryStoreWithoutKeysIsNotChecked(t *testing.T) {
	store := memory.New()
	first := testkit.New(t, withMachines, func(c *oauthmcp.Config) { c.Store, c.Keys = store, nil })
	tokens := machineGrant(first, "cron").OK()
	second := first.Another()
	second.Call(tokens.AccessToken).Fails(401, "invalid_token")
	second.Call(machineGrant(second, "cron").OK().AccessToken).OK()
}
