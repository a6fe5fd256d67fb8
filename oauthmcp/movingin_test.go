package oauthmcp_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

func TestAnOldRefreshTokenMovesIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMove(t)
		moved := m.client.Refresh(m.oldToken(func(g *oauthmcp.OldGrant) { g.User.Data = []byte("plan 9") })).OK()
		p := m.Call(moved.AccessToken).Principal()
		if p.Subject != "alice" || p.ClientID != m.client.ID || string(p.Data) != "plan 9" || !slices.Equal(p.Scopes, []string{"notes:read"}) {
			t.Errorf("the caller is %+v", p)
		}
		if g := m.wantGrants(1)[0]; !g.Client.SelfRegistered {
			t.Errorf("the grant is %+v", g)
		}

		// Its grant outlives the hook.
		time.Sleep(80 * 24 * time.Hour)
		client := m.client.At(m.Another(func(c *oauthmcp.Config) { c.MovingIn = nil }))
		m.Call(client.Refresh(moved.RefreshToken).OK().AccessToken).OK()
		client.Refresh(m.oldToken()).Fails(http.StatusBadRequest, "invalid_refresh_token")
		if events := m.Events(oauthmcp.EventMovedIn); len(events) != 1 || events[0].Subject != "alice" || events[0].GrantID != p.GrantID {
			t.Errorf("the events are %+v", events)
		}
	})
}

func TestWhatTheHostSaysOfAnOldTokenIsChecked(t *testing.T) {
	type grant = oauthmcp.OldGrant
	const archive = testkit.Issuer + "/archive"
	m := newMove(t, func(c *oauthmcp.Config) {
		c.Resources = append(c.Resources, oauthmcp.Resource{URL: archive, Name: "Archive"})
	})
	forNotes := func(g *grant) { g.Resource = testkit.Resource }
	for _, tc := range []struct {
		change func(*grant)
		status int
		id     string
	}{
		{func(g *grant) { g.ClientID = "other" }, http.StatusBadRequest, "wrong_client"},
		{func(g *grant) { g.Scopes = []string{"gone"} }, http.StatusBadRequest, "invalid_refresh_token"},
		{func(g *grant) { g.Scopes = nil }, http.StatusInternalServerError, "host_mistake"},
		{func(g *grant) { g.Resource = testkit.Issuer + "/gone" }, http.StatusBadRequest, "invalid_refresh_token"},
		{func(g *grant) { g.Resource = "" }, http.StatusInternalServerError, "host_mistake"},
		{func(g *grant) { g.ClientID = "" }, http.StatusInternalServerError, "host_mistake"},
		{func(g *grant) { g.User.Subject = "" }, http.StatusInternalServerError, "host_mistake"},
		{func(g *grant) { g.User.Subject = "client:app" }, http.StatusInternalServerError, "host_mistake"},
		{func(g *grant) { g.Provider = "nowhere" }, http.StatusInternalServerError, "host_mistake"},
	} {
		m.client.Refresh(m.oldToken(forNotes, tc.change)).Fails(tc.status, tc.id)
	}
	m.wantGrants(0)

	// The request can narrow what the old grant had, and never widen it.
	old := m.oldToken(forNotes)
	m.client.Refresh(old, "resource", archive).Fails(http.StatusBadRequest, "invalid_target")
	if r := m.client.Refresh(old, "scope", "notes:read notes:write").OK(); r.Scope != "notes:read" {
		t.Errorf("the scope is %q", r.Scope)
	}
}

func TestTheHostSeesAnOldTokenOnlyAfterClientAuthentication(t *testing.T) {
	const secret = "short"
	m := newMove(t)
	hash := fmt.Sprintf("%X", sha256.Sum256([]byte(secret)))
	client := m.imported(oauthmcp.Client{ID: "confidential", SelfRegistered: true, SecretHashes: []string{hash}})
	old := m.oldToken(func(g *oauthmcp.OldGrant) { g.ClientID = client.ID })
	own := m.client.SignIn("bob")

	client.Refresh(old).Fails(http.StatusBadRequest, "client_authentication_failed")
	client.Refresh(old, "client_secret", hash).Fails(http.StatusBadRequest, "client_authentication_failed")
	client.Refresh(old, "client_id", "unknown").Fails(http.StatusBadRequest, "unknown_client")
	for _, text := range []string{own.AccessToken, " " + own.RefreshToken, own.RefreshToken + "x", strings.Repeat("a", 8<<10+1)} {
		m.client.Refresh(text).Fails(http.StatusBadRequest, "invalid_refresh_token")
	}
	if m.asked.Load() > 0 {
		t.Errorf("the host was asked %d times", m.asked.Load())
	}
	moved := client.Refresh(old, "client_secret", secret).OK()
	client.Refresh(moved.RefreshToken).Fails(http.StatusBadRequest, "client_authentication_failed")
}

func TestAnOutageDuringAMoveConsumesNothing(t *testing.T) {
	var plans planService
	m := newMove(t, plans.option)
	old := m.oldToken()
	m.before = func(t oauthmcp.OldToken) error {
		return fmt.Errorf("looking up %q: %w", t.RefreshToken, testkit.ErrOutage)
	}
	m.client.Refresh(old).Fails(http.StatusServiceUnavailable, "unavailable")
	if log := m.Log(); strings.Contains(log, old) || !strings.Contains(log, "looking up") {
		t.Errorf("the log has the token, or not the cause: %s", log)
	}
	m.before = nil

	plans.fails(testkit.ErrOutage)
	m.client.Refresh(old).Fails(http.StatusServiceUnavailable, "entitlement_unavailable")
	moved := m.client.At(m.Another(func(c *oauthmcp.Config) { c.RefreshDuringEntitlementOutage = true })).Refresh(old).OK()
	m.Call(moved.AccessToken).Fails(http.StatusServiceUnavailable, "entitlement_unavailable")
	plans.grants("basic")
	m.Call(moved.AccessToken).OK()
}

func TestJunkReachesTheHostOnlyWithinTheStrangersShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMove(t)
		moved := m.client.Refresh(m.oldToken()).OK()
		var calls concurrency
		m.before = func(oauthmcp.OldToken) error { calls.takeSlowly(); return nil }
		var flood sync.WaitGroup
		var turnedAway atomic.Int64
		for i := range 400 {
			flood.Go(func() {
				endpoint := []string{"token", "revoke"}[i%2]
				if m.client.Post(endpoint, "grant_type", "refresh_token", "refresh_token", "junk", "token", "junk").Status == http.StatusTooManyRequests {
					turnedAway.Add(1)
				}
			})
		}
		synctest.Wait()
		m.client.Refresh(moved.RefreshToken).OK()
		m.Client().SignIn("bob")
		if flood.Wait(); calls.most > 8 || turnedAway.Load() < 300 {
			t.Errorf("the host had %d at once, and %d were turned away", calls.most, turnedAway.Load())
		}
		m.client.Refresh(m.oldToken()).OK()
	})
}

func TestTheOldTokenEndpointIsServed(t *testing.T) {
	for _, endpoint := range []string{testkit.Issuer + "/token", testkit.Issuer + "/oauth/token", testkit.Issuer + "/oauth2/v1/token/"} {
		m := newMove(t, func(c *oauthmcp.Config) { c.MovingIn.TokenEndpoint, c.ClientCredentials = endpoint, true })
		m.PostForm(endpoint, testkit.Params("grant_type", "refresh_token", "refresh_token", m.oldToken(), "client_id", m.client.ID)).OK()

		// A machine has the old address in its settings, and signs it into its assertions.
		signer := m.NewIdP("https://signer.example")
		m.imported(oauthmcp.Client{ID: "machine", GrantTypes: []string{"client_credentials"}, JWKSURI: "https://signer.example/keys"})
		assert := func(s *testkit.Server) *testkit.Response {
			return s.PostForm(endpoint, testkit.Params("grant_type", "client_credentials",
				"client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
				"client_assertion", signer.Sign("JWT", oauthmcptest.Claims{"iss": "machine", "sub": "machine", "aud": endpoint})))
		}
		assert(m.Server).OK()
		assert(m.Another(func(c *oauthmcp.Config) { c.StrictAudience = true })).Fails(http.StatusBadRequest, "client_authentication_failed")
	}
}

func TestNewChecksMovingIn(t *testing.T) {
	m := newMove(t)
	for _, endpoint := range []string{"/token", testkit.Issuer, testkit.Issuer + "/{x}", testkit.Resource, m.Endpoint("authorize")} {
		c := m.Config
		c.MovingIn = &oauthmcp.MovingIn{TokenEndpoint: endpoint}
		if _, err := oauthmcp.New(c); err == nil || !strings.Contains(err.Error(), "MovingIn.TokenEndpoint") {
			t.Errorf("%s: got %v", endpoint, err)
		}
	}
	inMemory := m.Config
	inMemory.Store = memory.New()
	if _, err := oauthmcp.New(inMemory); err == nil || !strings.Contains(err.Error(), "a store that lasts") {
		t.Errorf("on the memory store: got %v", err)
	}
	inMemory.Issuer, inMemory.Resources = "http://localhost", []oauthmcp.Resource{{URL: "http://localhost/mcp", Name: "Notes"}}
	if _, err := oauthmcp.New(inMemory); err != nil {
		t.Errorf("on the memory store and loopback: %v", err)
	}
	m.Config.Authenticator, m.Config.ClientCredentials = nil, true
	if _, err := oauthmcp.New(m.Config); err == nil || !strings.Contains(err.Error(), "MovingIn.OldTokens") {
		t.Errorf("without a sign-in: got %v", err)
	}
}
