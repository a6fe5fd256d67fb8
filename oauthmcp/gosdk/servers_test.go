package gosdk_test

import (
	"context"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/gosdk"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

// newServerOf returns a server whose tool names the owner and the caller, with a "+" for each
// time that the adapter's middleware is on its stack.
func newServerOf(owner string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: owner}, nil)
	(&site{tools: server}).addTool("whoami", func(ctx context.Context) string {
		p, _ := oauthmcp.FromContext(ctx)
		stack := make([]byte, 1<<16)
		layers := strings.Count(string(stack[:runtime.Stack(stack, false)]), "gosdk.layer.handle(")
		return owner + " " + p.Subject + strings.Repeat("+", layers)
	})
	return server
}

func serveChosen(t *testing.T, opts *mcp.StreamableHTTPOptions, choose func(subject string) *mcp.Server) *oauthmcptest.Server {
	return oauthmcptest.NewServer(t, oauthmcp.Config{}, func(srv *oauthmcp.Server) http.Handler {
		return gosdk.HandlerFor(srv, func(r *http.Request) *mcp.Server {
			p, _ := oauthmcp.FromContext(r.Context())
			return choose(p.Subject)
		}, opts)
	})
}

func connectAs(t *testing.T, ts *oauthmcptest.Server, user string) *mcp.ClientSession {
	transport := &mcp.StreamableClientTransport{Endpoint: ts.ResourceURL, HTTPClient: ts.Client(oauthmcp.User{Subject: user})}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	return session
}

func TestEachChosenServerIsAdaptedOnce(t *testing.T) {
	for mode, opts := range modes {
		t.Run(mode, func(t *testing.T) {
			red, blue := newServerOf("red"), newServerOf("blue")
			servers := map[string]*mcp.Server{"alice": red, "bob": red, "carol": blue}
			ts := serveChosen(t, opts, func(subject string) *mcp.Server { return servers[subject] })
			var wg sync.WaitGroup
			for user, want := range map[string]string{"alice": "red alice+", "bob": "red bob+", "carol": "blue carol+"} {
				wg.Go(func() {
					session := connectAs(t, ts, user)
					defer session.Close()
					wantCall(t, session, "whoami", want)
				})
			}
			wg.Wait()
			resp := (&site{t: t, url: ts.ResourceURL}).send("POST", ts.Token(oauthmcp.User{Subject: "dave"}), initialize)
			if resp.StatusCode != http.StatusBadRequest {
				t.Errorf("a user without a server got %d", resp.StatusCode)
			}
		})
	}
}

func TestServersBuiltPerRequestAreNotKept(t *testing.T) {
	for mode, opts := range modes {
		t.Run(mode, func(t *testing.T) {
			var built sync.Map
			ts := serveChosen(t, opts, func(subject string) *mcp.Server {
				server := newServerOf(subject)
				built.Store(weak.Make(server), nil)
				return server
			})
			session := connectAs(t, ts, "alice")
			wantCall(t, session, "whoami", "alice alice+")
			_ = session.Close()
			giveUp := time.Now().Add(10 * time.Second)
			for server := range built.Range {
				for runtime.GC(); server.(weak.Pointer[mcp.Server]).Value() != nil; runtime.GC() {
					if time.Now().After(giveUp) {
						t.Fatal("a server outlived its requests")
					}
					time.Sleep(20 * time.Millisecond)
				}
			}
		})
	}
}
