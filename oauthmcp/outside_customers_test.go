package oauthmcp_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

// aliceInTwoWorkspaces gives alice the workspaces red and blue, and everyone else red.
func aliceInTwoWorkspaces(c *oauthmcp.Config) {
	c.WorkspaceResolver = oauthmcp.WorkspaceResolverFunc(func(_ context.Context, q oauthmcp.WorkspaceQuery) ([]oauthmcp.Workspace, error) {
		all := []oauthmcp.Workspace{{ID: "red", Name: "Red"}, {ID: "blue", Name: "Blue"}}
		if !strings.HasSuffix(q.Subject, "alice") {
			return all[:1], nil
		}
		return all, nil
	})
}

func TestAnOutsideTokenIsNeverWithoutAWorkspace(t *testing.T) {
	claim := func(c *oauthmcp.Config) { c.OutsideIssuers[0].Claims.Workspace = []string{"team"} }
	withEachOutsideKind(t, []testkit.Option{aliceInTwoWorkspaces, claim}, func(t *testing.T, s *testkit.Server, _ *outsideServer, issue outsideIssue) {
		blue, bobs := issue(oauthmcptest.Claims{"team": "blue"}), issue(oauthmcptest.Claims{"sub": "bob"})
		if named, only := s.Call(blue).Principal().Workspace, s.Call(bobs).Principal().Workspace; named != "blue" || only != "red" {
			t.Errorf("the named workspace is %q, and the only one %q", named, only)
		}
		s.Call(issue(nil)).Fails(http.StatusForbidden, "workspace_not_chosen")
		s.Call(issue(oauthmcptest.Claims{"sub": "bob", "team": "blue"})).Fails(http.StatusForbidden, "workspace_refused")

		mustRevoke(t, s, oauthmcp.Selector{Workspace: "blue"})
		wantInvalidToken(t, s.Call(blue), "revoked")
		s.Call(bobs).OK()
	})
}

func TestAMovedInGrantIsNeverWithoutAWorkspace(t *testing.T) {
	m := newMove(t, aliceInTwoWorkspaces)
	for want, change := range map[string]func(*oauthmcp.OldGrant){
		"blue": func(g *oauthmcp.OldGrant) { g.Workspace = "blue" },
		"red":  func(g *oauthmcp.OldGrant) { g.User.Subject = "bob" },
	} {
		if got := m.Call(m.client.Refresh(m.oldToken(change)).OK().AccessToken).Principal().Workspace; got != want {
			t.Errorf("the workspace is %q, want %q", got, want)
		}
	}
	m.client.Refresh(m.oldToken()).Fails(http.StatusBadRequest, "workspace_not_chosen")
}

func TestAdoptingAtCustomersOwnResources(t *testing.T) {
	const template, acme, globex = testkit.Issuer + "/t/{customer}/mcp", testkit.Issuer + "/t/acme/mcp", testkit.Issuer + "/t/globex/mcp"
	m := newMove(t, func(c *oauthmcp.Config) {
		c.Resources = append(c.Resources, oauthmcp.Resource{URL: template, Name: "Notes"})
		c.ResourceResolver = oauthmcp.ResourceResolverFunc(func(_ context.Context, q oauthmcp.ResourceQuery) (oauthmcp.Resource, error) {
			return oauthmcp.Resource{ID: q.Customer, Tenant: q.Customer}, nil
		})
		c.OutsideIssuers = []oauthmcp.OutsideIssuer{{Issuer: outsideURL, Audience: "api://notes", Resources: []string{template}}}
		c.Accounts = oauthmcp.AccountLinkerFunc(func(context.Context, oauthmcp.ExternalUser) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice", Tenant: "acme"}, nil
		})
	})
	call := func(resource, token string) *testkit.Response {
		return m.Do(http.MethodGet, resource, "", "Authorization", "Bearer "+token)
	}
	idp := m.NewIdP(outsideURL)
	shared := idp.Sign("at+jwt", aliceClaims(oauthmcptest.Claims{"aud": "api://notes"}))
	call(acme, shared).OK()
	call(globex, shared).Fails(http.StatusForbidden, "wrong_tenant")
	wantInvalidToken(t, call(testkit.Resource, shared), "does not trust")
	wantInvalidToken(t, call(acme, idp.Sign("at+jwt", aliceClaims(oauthmcptest.Claims{"aud": globex}))), "its aud")
	if got := authorizationServers(m.Server, "/t/acme/mcp"); !slices.Equal(got, []string{testkit.Issuer, outsideURL}) {
		t.Errorf("the issuers are %v", got)
	}

	oldFor := func(resource string) string {
		return m.oldToken(func(g *oauthmcp.OldGrant) { g.Resource, g.User.Tenant = resource, "acme" })
	}
	call(acme, m.client.Refresh(oldFor(acme)).OK().AccessToken).OK()
	m.client.Refresh(oldFor(globex)).Fails(http.StatusBadRequest, "wrong_tenant")
}
