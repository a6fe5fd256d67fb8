package mcpgo_test

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/mcpgo"
)

// newLinkSite has one tool, which needs an account at "files".
func newLinkSite(t *testing.T, m mode) *site {
	s := &site{t: t, mode: m, Server: testkit.New(t).Linkable("files"), tools: server.NewMCPServer("notes", "1")}
	s.tools.AddTool(mcp.NewTool("files"), func(ctx context.Context, _ mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		_, err := s.UpstreamToken(ctx, "files")
		return mcp.NewToolResultText("done"), err
	})
	s.handler = s.Protect(mcpgo.Handler(s.Server.Server, s.tools, m.option))
	return s
}

// slowPerson agrees to open an address, and finishes there later.
type slowPerson struct {
	*site
	asked int
}

func (p *slowPerson) Elicit(_ context.Context, r mcp.ElicitationRequest) (*mcp.ElicitationResult, error) {
	p.asked++
	time.AfterFunc(10*time.Second, func() { p.FollowLink("alice", r.Params.URL) })
	return &mcp.ElicitationResult{ElicitationResponse: mcp.ElicitationResponse{Action: mcp.ElicitationResponseActionAccept}}, nil
}

func (s *site) linkByText(c *client.Client) {
	s.t.Helper()
	result := expect.Value(c.CallTool(s.t.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "files"}}))
	address := regexp.MustCompile(`https://\S+`).FindString(mcp.GetTextFromContent(result.Content[0]))
	if !result.IsError || address == "" {
		s.t.Fatalf("got %+v", result)
	}
	s.FollowLink("alice", address)
}

func TestLinkIsInTheTextForAClientWithoutElicitation(t *testing.T) {
	inEveryMode(t, func(t *testing.T, m mode) {
		s := newLinkSite(t, m)
		c := s.as(s.Client().SignIn("alice").AccessToken)
		s.linkByText(c)
		if got := s.call(c, "files"); got != "done" {
			t.Errorf("got %q", got)
		}
	})
}

func TestLinkIsAskedForByElicitation(t *testing.T) {
	inEveryMode(t, func(t *testing.T, m mode) {
		s := newLinkSite(t, m)
		person, options := &slowPerson{site: s}, []client.ClientOption{}
		if m.legacy {
			options = append(options, client.WithLegacyProtocolOnly()) //nolint:staticcheck // older clients have sessions
		} else {
			options = append(options, client.WithElicitationHandler(person))
		}
		c := client.NewClient(expect.Value(transport.NewStreamableHTTP(testkit.Resource, transport.WithHTTPBasicClient(&http.Client{Transport: s}),
			transport.WithHTTPHeaders(map[string]string{"Authorization": "Bearer " + s.Client().SignIn("alice").AccessToken}))), options...)
		expect.Value(c.Initialize(t.Context(), mcp.InitializeRequest{Params: mcp.InitializeParams{
			Capabilities: mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapability{URL: &struct{}{}}},
		}}))

		switch {
		case strings.HasSuffix(t.Name(), "/stateless"): // which cannot know what the client declared
			s.linkByText(c)
		case m.legacy:
			_, err := c.CallTool(t.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "files"}})
			required, ok := errors.AsType[mcp.URLElicitationRequiredError](err)
			if !ok || required.Elicitations[0].ElicitationID == "" {
				t.Fatalf("got %v", err)
			}
			s.FollowLink("alice", required.Elicitations[0].URL)
		}
		if got := s.call(c, "files"); got != "done" || (person.asked == 1) == m.legacy {
			t.Errorf("got %q, after asking %d times", got, person.asked)
		}
	})
}
