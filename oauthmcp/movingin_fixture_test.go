package oauthmcp_test

import (
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// A move is a server that has replaced another, whose refresh tokens it can look up.
type move struct {
	*testkit.Server
	// client is public, and has been imported.
	client *testkit.Client
	old    sync.Map
	asked  atomic.Int64
	// before, if set, runs at each lookup, and can fail it.
	before func(oauthmcp.OldToken) error
}

func newMove(t *testing.T, options ...testkit.Option) *move {
	t.Helper()
	m := &move{}
	hook := func(c *oauthmcp.Config) { c.MovingIn = &oauthmcp.MovingIn{OldTokens: m} }
	m.Server = testkit.New(t, append([]testkit.Option{hook}, options...)...)
	m.client = m.imported(oauthmcp.Client{ID: "old-client", SelfRegistered: true})
	return m
}

func (m *move) imported(c oauthmcp.Client) *testkit.Client {
	m.T.Helper()
	c.RedirectURIs = []string{testkit.RedirectURI}
	c.Public = len(c.Secrets)+len(c.SecretHashes) == 0 && c.JWKSURI == ""
	if err := m.ImportClient(m.T.Context(), c); err != nil {
		m.T.Fatal(err)
	}
	return &testkit.Client{Server: m.Server, ID: c.ID, RedirectURI: testkit.RedirectURI}
}

func (m *move) VerifyOldToken(_ context.Context, t oauthmcp.OldToken) (oauthmcp.OldGrant, error) {
	m.asked.Add(1)
	if m.before != nil {
		if err := m.before(t); err != nil {
			return oauthmcp.OldGrant{}, err
		}
	}
	if g, ok := m.old.Load(t.RefreshToken); ok {
		return g.(oauthmcp.OldGrant), nil
	}
	return oauthmcp.OldGrant{}, oauthmcp.ErrDenied
}

// oldToken returns a token that the old server gave alice's client, after the changes.
func (m *move) oldToken(changes ...func(*oauthmcp.OldGrant)) string {
	g := oauthmcp.OldGrant{ClientID: m.client.ID, User: oauthmcp.User{Subject: "alice"}, Scopes: []string{"openid", "notes:read"}}
	for _, change := range changes {
		change(&g)
	}
	token := rand.Text()
	m.old.Store(token, g)
	return token
}

// wantGrants checks how many grants alice has.
func (m *move) wantGrants(want int) []oauthmcp.Grant {
	m.T.Helper()
	grants, _, err := m.ListGrants(m.T.Context(), oauthmcp.Selector{Subject: "alice"}, "")
	if err != nil || len(grants) != want {
		m.T.Fatalf("alice has %d grants, want %d: %v", len(grants), want, err)
	}
	return grants
}
