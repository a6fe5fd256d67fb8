package oauthmcp_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

func adminList(s *testkit.Server, sel oauthmcp.Selector) (all []oauthmcp.Grant) {
	s.T.Helper()
	for cursor := ""; ; {
		page, next, err := s.ListGrants(s.T.Context(), sel, cursor)
		if expect.NoError(s.T, err); len(page) > 100 {
			s.T.Errorf("a page of %d", len(page))
		}
		if all, cursor = append(all, page...), next; next == "" {
			return all
		}
	}
}

func TestListGrantsDescribesOnlyLiveGrants(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		c, alice := s.Client(), oauthmcp.Selector{Subject: "alice"}
		c.SignIn("alice")
		time.Sleep(91 * 24 * time.Hour)
		approved, tokens := time.Now(), c.SignIn("alice")
		time.Sleep(time.Minute)
		c.Refresh(tokens.RefreshToken).OK()
		c.Code("alice")
		c.SignIn("bob")

		want := []oauthmcp.Grant{{
			ID: s.Call(tokens.AccessToken).Principal().GrantID, Subject: "alice",
			Client:       oauthmcp.ClientInfo{ID: c.ID, Name: "Jotter", Host: "app.example"},
			RedirectHost: "app.example", Resource: testkit.Resource, Scopes: []string{"notes:read"}, ApprovedScopes: []string{"notes:read"},
			ApprovedAt: approved, RefreshedAt: time.Now(), UsedAt: time.Now(), ExpiresAt: time.Now().Add(90 * 24 * time.Hour),
		}}
		if diff := cmp.Diff(want, adminList(s, alice)); diff != "" {
			t.Error(diff)
		}
		neighbour := s.Another(func(c *oauthmcp.Config) { c.Issuer = "https://api.example.com" })
		expect.NoError(t, neighbour.RevokeGrants(t.Context(), alice))
		if got := adminList(neighbour, oauthmcp.Selector{Subject: "bob"}); len(got) > 0 || len(adminList(s, alice)) != 1 {
			t.Errorf("another issuer reached these grants, and lists %v", got)
		}
	})
}

func TestListGrantsPagesWhileGrantsAreRevoked(t *testing.T) {
	s := testkit.New(t)
	c := s.Client()
	for i := range 205 {
		c.SignIn(fmt.Sprint("user", i))
	}
	sel, seen := oauthmcp.Selector{ClientID: c.ID}, map[string]int{}
	if n := len(adminList(s, sel)); n != 205 {
		t.Errorf("%d grants, want 205", n)
	}
	for cursor, more := "", true; more; more = cursor != "" {
		page, next, err := s.ListGrants(t.Context(), sel, cursor)
		expect.NoError(t, err)
		for _, g := range page {
			seen[g.Subject]++
			expect.NoError(t, s.RevokeGrant(t.Context(), g.ID))
		}
		cursor = next
	}
	if left := adminList(s, sel); len(seen) != 205 || len(left) > 0 {
		t.Errorf("saw %d subjects and left %d grants", len(seen), len(left))
	}
}

func TestRevokeGrantsEndsTheSelectedAlone(t *testing.T) {
	tenants, err := enterprise.Static(enterprise.Tenant{
		ID: "acme", Contract: enterprise.Contract{ManagedAuthorization: true},
		IdentityProviders: []enterprise.IdentityProvider{{Issuer: "https://sso.example"}},
		Access:            []enterprise.Rule{{Everyone: true, Scopes: []string{"notes:read"}}},
	})
	expect.NoError(t, err)
	for name, sel := range map[string]oauthmcp.Selector{
		"subject": {Subject: "tenant:acme:https://sso.example#alice"}, "client": {ClientID: testkit.DocumentURL}, "tenant": {Tenant: "acme"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newSSOWorld(t, func(c *oauthmcp.Config) { c.Enterprise = &enterprise.Config{Tenants: tenants} })
				selected, pending, replica := w.redeem(w.allow()), w.allow(), w.Another()
				replica.Call(selected.AccessToken).OK()
				registered := w.Register("")
				page := registered.Authorize("")
				page.Fields.Set("provider", "other")
				spared := registered.Redeem(w.Submit(page, "decision", "allow").Answer.Get("code")).OK()
				if got := adminList(w.Server, sel); len(got) != 1 || got[0].Tenant != "acme" {
					t.Errorf("listed %+v", got)
				}

				expect.NoError(t, w.RevokeGrants(t.Context(), sel))
				replica.Call(selected.AccessToken).Fails(401, "invalid_token")
				w.client.Refresh(selected.RefreshToken).Fails(400, "invalid_refresh_token")
				w.client.Redeem(pending.Answer.Get("code")).Fails(400, "invalid_code")
				replica.Call(spared.AccessToken).OK()
				if len(w.Events(oauthmcp.EventRevocationRequested)) != 1 || len(w.Events(oauthmcp.EventRevoked)) != 2 {
					t.Errorf("events %+v", w.Events())
				}
				time.Sleep(time.Second)
				replica.Call(w.redeem(w.allow()).AccessToken).OK()
			})
		})
	}
}

func TestAdminCallsRefuseVagueInput(t *testing.T) {
	s := testkit.New(t)
	token := s.Client().SignIn("alice").AccessToken
	_, _, listErr := s.ListGrants(t.Context(), oauthmcp.Selector{}, "")
	for _, err := range []error{listErr, s.RevokeGrants(t.Context(), oauthmcp.Selector{})} {
		if err == nil || !strings.Contains(err.Error(), "needs a Subject") {
			t.Errorf("an empty Selector: %v", err)
		}
	}
	for _, id := range []string{"", "alice", token} {
		if err := s.RevokeGrant(t.Context(), id); err == nil || strings.Contains(err.Error(), token) {
			t.Errorf("RevokeGrant(%.8q) = %v, want an error that holds no token", id, err)
		}
	}
	s.Call(token).OK()
}

func TestRevokeGrantEndsOneGrantEvenIfItWillNotUnseal(t *testing.T) {
	s := testkit.New(t)
	rekeyed := s.Another(func(c *oauthmcp.Config) {
		c.Keys = []oauthmcp.Key{oauthmcp.Key([]byte("another key, which opens nothing"))}
	})
	spared := s.Client().SignIn("alice").AccessToken
	for _, admin := range []*testkit.Server{s, rekeyed} {
		token := s.Client().SignIn("alice").AccessToken
		id := s.Call(token).Principal().GrantID
		expect.NoError(t, admin.RevokeGrant(t.Context(), id))
		expect.NoError(t, admin.RevokeGrant(t.Context(), id))
		s.Call(token).Fails(401, "invalid_token")
	}
	s.Call(spared).OK()
}

func TestAdminCallsReportAnOutageAndCanBeRepeated(t *testing.T) {
	for _, method := range []string{"DeleteClient", "RaiseMark", "ListGrants", "DeleteGrant"} {
		s := testkit.New(t)
		c := s.Register("")
		token := c.SignIn("alice").AccessToken
		s.Store.SetHook(ssoFailing(method, false))
		if err := s.DeleteClient(t.Context(), c.ID); !errors.Is(err, testkit.ErrOutage) {
			t.Errorf("%s fails: DeleteClient = %v", method, err)
		}
		s.Store.SetHook(nil)
		expect.NoError(t, s.DeleteClient(t.Context(), c.ID))
		s.Call(token).Fails(401, "invalid_token")
	}

	s := testkit.New(t)
	s.Store.SetHook(testkit.Down)
	_, _, listErr := s.ListGrants(t.Context(), oauthmcp.Selector{Subject: "alice"}, "")
	_, createErr := s.CreateClient(t.Context(), oauthmcp.Client{RedirectURIs: []string{testkit.RedirectURI}})
	_, rotateErr := s.RotateClientSecret(t.Context(), "app")
	for i, err := range []error{listErr, createErr, rotateErr, s.RevokeGrant(t.Context(), strings.Repeat("0", 32))} {
		if !errors.Is(err, testkit.ErrOutage) {
			t.Errorf("call %d: %v", i, err)
		}
	}
}

func TestCreateRotateAndDeleteAClient(t *testing.T) {
	s := testkit.New(t)
	ctx := t.Context()
	created, err := s.CreateClient(ctx, oauthmcp.Client{Name: "Reports", RedirectURIs: []string{testkit.RedirectURI}})
	expect.NoError(t, err)
	first := created.Secrets[0]
	c := &testkit.Client{Server: s.Another(), ID: created.ID, Secret: first, RedirectURI: testkit.RedirectURI}
	tokens := c.SignIn("alice")
	want := func(secrets map[string]bool) {
		t.Helper()
		for secret, works := range secrets {
			if r := c.Refresh(tokens.RefreshToken, "client_secret", secret); works {
				tokens = r.OK()
			} else if r.ErrorID() != "client_authentication_failed" {
				t.Errorf("a wrong secret got %d %s", r.Status, r.Body)
			}
		}
	}
	want(map[string]bool{first: true, "": false})

	lost, err := s.RotateClientSecret(ctx, c.ID)
	expect.NoError(t, err)
	second, err := s.RotateClientSecret(ctx, c.ID)
	expect.NoError(t, err)
	want(map[string]bool{first: true, lost: true, second: true})
	record, err := s.Store.GetClient(ctx, storage.Key{Issuer: testkit.Issuer, ID: c.ID})
	expect.NoError(t, err)
	if kept := fmt.Sprint(record, s.Log(), s.Events()); strings.Contains(kept, first) || strings.Contains(kept, second) {
		t.Error("a secret was stored or logged")
	}
	for range 2 {
		expect.NoError(t, s.RetireClientSecret(ctx, c.ID))
		want(map[string]bool{first: false, lost: false, second: true})
	}

	expect.NoError(t, s.DeleteClient(ctx, c.ID))
	s.Call(tokens.AccessToken).Fails(401, "invalid_token")
	s.Seen(c.Authorize("alice")).Fails(400, "unknown_client")
	if _, err := s.RotateClientSecret(ctx, c.ID); !errors.Is(err, storage.ErrNotFound) {
		t.Errorf("rotating a deleted client: %v", err)
	}
	var reasons []string
	for _, e := range s.Events(oauthmcp.EventClientChanged) {
		reasons = append(reasons, e.Reason)
	}
	if got := strings.Join(reasons, " "); got != "stored secret_added secret_added secret_retired secret_retired deleted" {
		t.Errorf("audited: %s", got)
	}
}

func TestImportClientKeepsGrantsButDeletingDoesNot(t *testing.T) {
	s := testkit.New(t)
	legacy := oauthmcp.Client{ID: "legacy-app", RedirectURIs: []string{testkit.RedirectURI}}
	expect.NoError(t, s.ImportClient(t.Context(), legacy))
	c := &testkit.Client{Server: s, ID: legacy.ID, RedirectURI: testkit.RedirectURI}
	tokens := c.SignIn("alice", "scope", "notes:read notes:write")
	if _, err := s.RotateClientSecret(t.Context(), c.ID); err == nil {
		t.Error("a public client was given a secret")
	}

	legacy.Secrets, legacy.Scopes = []string{"sixteen-letters!"}, []string{"notes:read"}
	expect.NoError(t, s.ImportClient(t.Context(), legacy))
	if got := c.Refresh(tokens.RefreshToken).ErrorID(); got != "client_authentication_failed" {
		t.Errorf("without the new secret: %q", got)
	}
	c.Secret = legacy.Secrets[0]
	if tokens = c.Refresh(tokens.RefreshToken).OK(); tokens.Scope != "notes:read" {
		t.Errorf("scope %q after narrowing the client", tokens.Scope)
	}

	expect.NoError(t, s.DeleteClient(t.Context(), c.ID))
	expect.NoError(t, s.ImportClient(t.Context(), legacy))
	c.Refresh(tokens.RefreshToken).Fails(400, "invalid_refresh_token")
	c.SignIn("alice")
}

func TestClientMistakesAreNamed(t *testing.T) {
	uris := []string{testkit.RedirectURI}
	s := testkit.New(t, func(c *oauthmcp.Config) { c.Clients = []oauthmcp.Client{{ID: "configured", RedirectURIs: uris}} })
	for _, tc := range []struct {
		field  string
		client oauthmcp.Client
	}{
		{"Client.ID", oauthmcp.Client{RedirectURIs: uris}},
		{"Client.ID", oauthmcp.Client{ID: testkit.DocumentURL, RedirectURIs: uris}},
		{"Client.ID", oauthmcp.Client{ID: "configured", RedirectURIs: uris}},
		{"Client.ID", oauthmcp.Client{ID: "two words", RedirectURIs: uris}},
		{"Client.Secrets", oauthmcp.Client{ID: "app", RedirectURIs: uris, Secrets: []string{"fifteen-letters"}}},
		{"Client.RedirectURIs", oauthmcp.Client{ID: "app"}},
		{"Client.RedirectURIs", oauthmcp.Client{ID: "app", RedirectURIs: []string{"http://app.example/cb"}}},
		{"Client.Scopes", oauthmcp.Client{ID: "app", RedirectURIs: uris, Scopes: []string{"admin"}}},
		{"Client.GrantTypes", oauthmcp.Client{ID: "app", GrantTypes: []string{"password"}}},
		{"Client.JWKS", oauthmcp.Client{ID: "app", RedirectURIs: uris, JWKS: "{"}},
	} {
		var err error
		if calls := s.Store.Calls(func() { err = s.ImportClient(t.Context(), tc.client) }); err == nil || !strings.Contains(err.Error(), tc.field) || len(calls) > 0 {
			t.Errorf("%+v: %v after %v, want a mistake in %s", tc.client, err, calls, tc.field)
		}
	}
	if _, err := s.CreateClient(t.Context(), oauthmcp.Client{ID: "app", RedirectURIs: uris}); err == nil || !strings.Contains(err.Error(), "ImportClient") {
		t.Errorf("CreateClient with an ID: %v", err)
	}
	if c, err := s.CreateClient(t.Context(), oauthmcp.Client{RedirectURIs: uris, JWKSURI: "https://app.example/keys"}); err != nil || len(c.Secrets) > 0 {
		t.Errorf("CreateClient with a key set: %d secrets, %v", len(c.Secrets), err)
	}
	for _, id := range []string{"configured", testkit.DocumentURL} {
		if err := s.DeleteClient(t.Context(), id); err == nil || !strings.Contains(err.Error(), "RevokeGrants") {
			t.Errorf("DeleteClient(%q) = %v", id, err)
		}
	}
}
