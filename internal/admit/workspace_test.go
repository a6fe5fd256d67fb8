package admit_test

import (
	"context"
	"slices"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// A membership is what the host says of everyone's one workspace.
type membership struct {
	workspace oauthmcp.Workspace
	err       error
}

func (m *membership) ResolveWorkspaces(context.Context, oauthmcp.WorkspaceQuery) ([]oauthmcp.Workspace, error) {
	return []oauthmcp.Workspace{m.workspace}, m.err
}

// namesWorkspace are the ways that begin with a grant, and so ask about its workspace alone.
var namesWorkspace = []admit.Way{
	admit.Redemption, admit.DeviceCode, admit.Refresh, admit.LinkedAccount, admit.UserInfo, admit.TokenExchange, admit.Introspection,
}

func TestEveryWayInMeetsEveryReasonOfAWorkspace(t *testing.T) {
	for name, inner := range ways {
		for _, r := range []struct {
			name  string
			apply func(*membership)
			want  string
		}{
			{"all is well", func(*membership) {}, admitted},
			{"the person has left", func(m *membership) { m.err = oauthmcp.ErrDenied }, "no_workspace"},
			{"it allows none of the scopes", func(m *membership) { m.workspace.Scopes = []string{"other"} }, "workspace_refused"},
			{"the host is down", func(m *membership) { m.err = testkit.ErrOutage }, "unavailable"},
		} {
			m := &membership{workspace: oauthmcp.Workspace{ID: "sales", Tenant: "acme"}}
			withWorkspaces := inner
			withWorkspaces.prepare = func(w *world) func() string {
				w.Server = w.Another(func(c *oauthmcp.Config) { c.WorkspaceResolver = m })
				return inner.prepare(w)
			}
			want := r.want
			switch {
			case admit.Skipped[name][admit.InWorkspace] != "":
				want = admitted
			case name == admit.AccessToken && (want == "no_workspace" || want == "workspace_refused"):
				want = "invalid_token" // so that the client authorizes again, perhaps for another workspace
			case want == "no_workspace" && slices.Contains(namesWorkspace, name):
				want = "workspace_refused"
			}
			try(t, string(name)+"/"+r.name, withWorkspaces, func(*world) { r.apply(m) }, want)
		}
	}
}
