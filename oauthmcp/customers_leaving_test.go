package oauthmcp_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// setMembers changes acme's members, and waits until no decision is cached.
func (s *saas) setMembers(names ...string) {
	s.change(func(all map[string]*customer) { all["acme"].members = names })
	time.Sleep(time.Minute + time.Second)
}

func (s *saas) wantRevoked(reasons ...string) {
	s.T.Helper()
	var got []string
	for _, e := range s.Events(oauthmcp.EventRevoked) {
		got = append(got, e.Reason)
	}
	if !slices.Equal(got, reasons) {
		s.T.Errorf("grants were revoked for %q, want %q", got, reasons)
	}
}

// editingWorkspaces passes each answer of the fixture's resolver through edit.
func editingWorkspaces(edit func(oauthmcp.WorkspaceQuery, []oauthmcp.Workspace) ([]oauthmcp.Workspace, error)) testkit.Option {
	return func(c *oauthmcp.Config) {
		inner := c.WorkspaceResolver
		c.WorkspaceResolver = oauthmcp.WorkspaceResolverFunc(func(ctx context.Context, q oauthmcp.WorkspaceQuery) ([]oauthmcp.Workspace, error) {
			found, _ := inner.ResolveWorkspaces(ctx, q)
			return edit(q, found)
		})
	}
}

func TestALeaversTokensStayDeadWhenTheyReturn(t *testing.T) {
	for _, use := range []func(*saas, *testkit.Response){
		func(s *saas, tokens *testkit.Response) { s.Call(tokens.AccessToken).Fails(401, "invalid_token") },
		func(s *saas, tokens *testkit.Response) {
			s.app.Refresh(tokens.RefreshToken).Fails(400, "workspace_refused")
		},
	} {
		inSaaS(t, func(_ *testing.T, s *saas) {
			used, unused := s.connect("dual", testkit.Resource, "acme"), s.connect("dual", acmeURL, "")
			elsewhere, colleague := s.connect("dual", testkit.Resource, "globex"), s.connect("alice", testkit.Resource, "")
			s.setMembers("alice")
			use(s, used)
			s.setMembers("alice", "dual")

			s.Call(used.AccessToken).Fails(401, "invalid_token")
			s.app.Refresh(used.RefreshToken).Fails(400, "invalid_refresh_token")
			s.callAt(acmeURL, unused.AccessToken).Fails(401, "invalid_token")
			s.wantRevoked("workspace", "workspace")
			s.Call(elsewhere.AccessToken).OK()
			s.Call(colleague.AccessToken).OK()
			s.wantIn(s.Call(s.connect("dual", testkit.Resource, "acme").AccessToken), "acme", "acme") // nobody is banned
		})
	}
}

func TestOnlyTheHostsNoEndsAGrantInAWorkspace(t *testing.T) {
	var atShared, atOwn error
	inSaaS(t, func(_ *testing.T, s *saas) {
		shared, own := s.connect("alice", testkit.Resource, ""), s.connect("alice", acmeURL, "")
		atShared = testkit.ErrOutage
		s.Call(shared.AccessToken).Fails(503, "unavailable")
		s.app.Refresh(shared.RefreshToken).Fails(503, "unavailable")
		atShared = nil
		s.change(func(all map[string]*customer) { all["acme"].scopes = []string{"other"} })
		s.app.Refresh(shared.RefreshToken).Fails(400, "workspace_refused") // she is still a member
		s.change(func(all map[string]*customer) { all["acme"].scopes = nil })
		s.Call(shared.AccessToken).OK()
		s.wantRevoked()

		// A no at one resource says nothing of another, whether that has a yes or an outage.
		for _, atOwn = range []error{nil, testkit.ErrOutage} {
			atShared = oauthmcp.ErrDenied
			s.app.Refresh(shared.RefreshToken).Fails(400, "workspace_refused")
			atShared, atOwn = nil, nil
			s.app.Refresh(shared.RefreshToken).Fails(400, "invalid_refresh_token")
			s.callAt(acmeURL, own.AccessToken).OK()
			shared = s.connect("alice", testkit.Resource, "")
		}
	}, editingWorkspaces(func(q oauthmcp.WorkspaceQuery, found []oauthmcp.Workspace) ([]oauthmcp.Workspace, error) {
		if q.Resource == acmeURL {
			return found, atOwn
		}
		return found, atShared
	}))
}

func TestAMistakenResourceTenantEndsNoGrantInAWorkspace(t *testing.T) {
	inSaaS(t, func(_ *testing.T, s *saas) {
		tokens := s.connect("alice", testkit.Resource, "")
		mistaken := *s.app
		mistaken.Server = s.Another(func(c *oauthmcp.Config) { c.Resources[0].Tenant = "globex" })
		mistaken.Refresh(tokens.RefreshToken).Fails(400, "workspace_refused")
		s.app.Refresh(tokens.RefreshToken).OK()
		s.wantRevoked()
	}, editingWorkspaces(func(_ oauthmcp.WorkspaceQuery, found []oauthmcp.Workspace) ([]oauthmcp.Workspace, error) {
		found[0].Tenant = ""
		return found, nil
	}))
}

// A resolver that forgets sql.Rows.Err finds nothing once its query is cancelled.
func TestANoFromACancelledQueryEndsNoGrant(t *testing.T) {
	for _, cutShort := range []string{"workspaces", "provider"} {
		type hangUpKey struct{}
		hangsUp := func(ctx context.Context, resolver string) bool {
			hangUp, ok := ctx.Value(hangUpKey{}).(context.CancelFunc)
			if ok && resolver == cutShort {
				hangUp()
			}
			return ctx.Err() != nil
		}
		inSaaS(t, func(t *testing.T, s *saas) {
			tokens := s.connect("", acmeURL, "")
			form := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {tokens.RefreshToken}}.Encode()
			for range 5 { // the answer races with the cancellation
				ctx, hangUp := context.WithCancel(t.Context())
				r := httptest.NewRequestWithContext(context.WithValue(ctx, hangUpKey{}, hangUp), http.MethodPost, testkit.Issuer+"/oauth/token", strings.NewReader(form))
				r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
				w := httptest.NewRecorder()
				if s.Mux.ServeHTTP(w, r); w.Code != http.StatusServiceUnavailable {
					t.Errorf("%s: got %d %s", cutShort, w.Code, w.Body)
				}
			}
			s.app.Refresh(tokens.RefreshToken).OK()
		}, withoutEnterprise, func(c *oauthmcp.Config) {
			workspaces, providers := c.WorkspaceResolver, c.ProviderResolver
			c.WorkspaceResolver = oauthmcp.WorkspaceResolverFunc(func(ctx context.Context, q oauthmcp.WorkspaceQuery) ([]oauthmcp.Workspace, error) {
				if hangsUp(ctx, "workspaces") {
					return nil, nil
				}
				return workspaces.ResolveWorkspaces(ctx, q)
			})
			c.ProviderResolver = oauthmcp.ProviderResolverFunc(func(ctx context.Context, q oauthmcp.ProviderQuery) (oauthmcp.TenantProvider, error) {
				if hangsUp(ctx, "provider") {
					return oauthmcp.TenantProvider{}, oauthmcp.ErrNoProvider
				}
				return providers.ResolveProvider(ctx, q)
			})
		})
	}
}

func TestASlowResolverDoesNotHoldUpALeaversRefusal(t *testing.T) {
	const answerTime = 900 * time.Millisecond
	var slow atomic.Bool
	inSaaS(t, func(t *testing.T, s *saas) {
		var grants []*testkit.Response
		for range 8 {
			grants = append(grants, s.connect("alice", testkit.Resource, ""))
		}
		s.setMembers()
		slow.Store(true)
		began := time.Now()
		s.app.Refresh(grants[0].RefreshToken).Fails(400, "workspace_refused")
		if took := time.Since(began); took > answerTime+2*time.Second {
			t.Errorf("the refusal took %v", took)
		}
		s.wantRevoked("workspace", "workspace", "workspace") // an answer that comes too late ends nothing
		wantText(t, s.Log(), "could not all be checked")
		for _, tokens := range grants {
			s.Call(tokens.AccessToken).Fails(401, "invalid_token")
		}
		time.Sleep(answerTime) // for the last abandoned call
	}, editingWorkspaces(func(_ oauthmcp.WorkspaceQuery, found []oauthmcp.Workspace) ([]oauthmcp.Workspace, error) {
		if slow.Load() {
			time.Sleep(answerTime)
		}
		return found, nil
	}))
}

func TestADeletedCustomersURLDoesNotHoldUpALeaversRefusal(t *testing.T) {
	const answerTime = 900 * time.Millisecond
	var slow atomic.Bool
	inSaaS(t, func(t *testing.T, s *saas) {
		shared := s.connect("alice", testkit.Resource, "")
		for range 8 {
			s.connect("alice", acmeURL, "")
		}
		s.change(func(all map[string]*customer) { delete(all, "acme") })
		time.Sleep(time.Minute + time.Second)
		slow.Store(true)
		began := time.Now()
		s.app.Refresh(shared.RefreshToken).Fails(400, "workspace_refused")
		if took := time.Since(began); took > answerTime+2*time.Second {
			t.Errorf("the refusal took %v", took)
		}
	}, func(c *oauthmcp.Config) {
		inner := c.ResourceResolver
		c.ResourceResolver = oauthmcp.ResourceResolverFunc(func(ctx context.Context, q oauthmcp.ResourceQuery) (oauthmcp.Resource, error) {
			if slow.Load() {
				time.Sleep(answerTime)
			}
			return inner.ResolveResource(ctx, q)
		})
	})
}

func TestAMembershipIDEndsAGrantThatWasNeverUsedInBetween(t *testing.T) {
	inSaaS(t, func(t *testing.T, s *saas) {
		join := func(id string) { s.change(func(all map[string]*customer) { all["acme"].membership = id }) }
		older := s.connect("dual", testkit.Resource, "acme")
		join("first")
		older = s.app.Refresh(older.RefreshToken).OK() // which takes the first that it meets
		tokens := s.app.Refresh(s.connect("alice", testkit.Resource, "").RefreshToken).OK()
		if !s.app.Authorize("alice").Answer.Has("code") {
			t.Error("consent is not remembered within a membership")
		}

		join("second")
		again := s.connect("alice", testkit.Resource, "") // through the consent page
		list, err := s.ListConnections(t.Context(), oauthmcp.Selector{Subject: "alice"}, "")
		if err != nil {
			t.Fatal(err)
		}
		if both := list.Applications[0].Connections; len(both) != 2 || both[0].Inactive == both[1].Inactive {
			t.Errorf("just one of these is active: %+v", both)
		}
		s.Call(tokens.AccessToken).Fails(401, "invalid_token")
		s.app.Refresh(older.RefreshToken).Fails(400, "workspace_refused")
		s.wantIn(s.Call(again.AccessToken), "acme", "acme")
		s.wantRevoked("workspace", "workspace")
	}, func(c *oauthmcp.Config) { c.RememberConsent = true })
}

func TestAWorkspaceThatLeavesItsTenantTakesNoAccessWithIt(t *testing.T) {
	var spunOff atomic.Bool
	inSaaS(t, func(_ *testing.T, s *saas) {
		tokens := s.app.Refresh(s.connect("alice", acmeURL, "").RefreshToken).OK()
		spunOff.Store(true)
		s.callAt(acmeURL, tokens.AccessToken).Fails(401, "invalid_token")
		s.wantIn(s.Call(s.connect("alice", testkit.Resource, "").AccessToken), "", "acme")
	}, editingWorkspaces(func(_ oauthmcp.WorkspaceQuery, found []oauthmcp.Workspace) ([]oauthmcp.Workspace, error) {
		if spunOff.Load() {
			found[0].Tenant = ""
		}
		return found, nil
	}))
}

func TestRestoringACustomersProviderRevivesNoTokenThatWasRefused(t *testing.T) {
	inSaaS(t, func(_ *testing.T, s *saas) {
		tokens := s.app.Refresh(s.connect("", acmeURL, "").RefreshToken).OK()
		s.change(func(all map[string]*customer) { all["acme"].sso = "" })
		s.callAt(acmeURL, tokens.AccessToken).Fails(401, "invalid_token")
		s.change(func(all map[string]*customer) { all["acme"].sso = acmeIssuer })
		s.app.Refresh(tokens.RefreshToken).Fails(400, "invalid_refresh_token")
		s.wantRevoked("tenant")
	}, withoutEnterprise)
}
