package gosdk_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/gosdk"
)

func TestAQuotaOfOneCallAllowsOneAtTheOtherSpelling(t *testing.T) {
	var charged, ran atomic.Int32
	s := newSite(t, nil, func(c *oauthmcp.Config) {
		c.Resources[0].Rules.Tools["costly"] = oauthmcp.Requirement{Check: func(context.Context, oauthmcp.Call) error {
			if charged.Add(1) > 1 {
				return &oauthmcp.OverQuotaError{}
			}
			return nil
		}}
	})
	s.addTool("costly", func(context.Context) string {
		ran.Add(1)
		return "done"
	})
	token, adapter := s.Client().SignIn("alice").AccessToken, gosdk.Handler(s.Server.Server, s.tools, &mcp.StreamableHTTPOptions{Stateless: true})
	for name, route := range map[string]http.Handler{"behind middleware": http.MaxBytesHandler(s.Protect(adapter), 1<<20), "guarded from outside": adapter} {
		mux := http.NewServeMux()
		s.Mount(mux)
		mux.Handle("/mcp", route)
		charged.Store(0)
		ran.Store(0)
		for _, status := range []int{http.StatusOK, http.StatusTooManyRequests} {
			r, w := httptest.NewRequest(http.MethodPost, s.url+"/", strings.NewReader(toolCall("costly"))), httptest.NewRecorder()
			r.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Authorization": {"Bearer " + token}}
			if mux.ServeHTTP(w, r); w.Code != status || ran.Load() != 1 {
				t.Errorf("%s, got %d, want %d, after %d runs: %s", name, w.Code, status, ran.Load(), w.Body)
			}
		}
	}
}
