package mcpgo_test

import (
	"context"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func TestACheckHoldsForEachCallOfASession(t *testing.T) {
	type input struct {
		Project string `json:"project"`
	}
	ownProject := oauthmcp.Requirement{Check: func(_ context.Context, call oauthmcp.Call) error {
		in, err := oauthmcp.DecodeArguments[input](call)
		if err == nil && in.Project != call.Principal.Subject {
			return oauthmcp.ErrDenied
		}
		return err
	}}
	inEveryMode(t, func(t *testing.T, m mode) {
		s := newSite(t, m, withRules(oauthmcp.Rules{Tools: map[string]oauthmcp.Requirement{"read": ownProject}}), withTasks)
		s.tools.AddTool(mcp.NewTool("read", mcp.WithTaskSupport(mcp.TaskSupportOptional)), func(_ context.Context, r mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			var in input
			if err := r.BindArguments(&in); err != nil || in.Project != "alice" { // which ignores case
				t.Errorf("the tool ran for %q: %v", in.Project, err)
			}
			return mcp.NewToolResultText(in.Project), nil
		})
		c := s.as("alice")
		for _, params := range []mcp.CallToolParams{
			{Arguments: map[string]string{"project": "bob"}},
			{Arguments: map[string]string{"project": "bob"}, Task: &mcp.TaskParams{}},
			{Arguments: map[string]string{"project": "alice", "projecT": "bob"}},
		} {
			params.Name = "read"
			if _, err := c.CallTool(t.Context(), mcp.CallToolRequest{Params: params}); err == nil {
				t.Errorf("%+v was allowed", params)
			}
		}
		result := expect.Value(c.CallTool(t.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "read", Arguments: input{"alice"}}}))
		wantText(t, mcp.GetTextFromContent(result.Content[0]), "alice")
	})
}
