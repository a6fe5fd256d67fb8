// Command fullserver is a notes server that shows the whole library. Run it with -help for its
// flags. It reads its key from OAUTHMCP_KEY, and its secrets at providers from
// UPSTREAM_CLIENT_SECRET and LINK_CLIENT_SECRET.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gooauthmcp/go-oauthmcp/examples/internal/demo"
	"github.com/gooauthmcp/go-oauthmcp/examples/internal/stores"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/gosdk"
)

func main() {
	if err := run(context.Background(), parseFlags()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, f flags) error {
	listener, issuer, err := demo.Listen(f.addr, f.issuer, f.demoLogin)
	if err != nil {
		return err
	}
	f.issuer = issuer
	store, closeStore, err := stores.Open(ctx, f.store)
	if err != nil {
		return fmt.Errorf("-store: %w", err)
	}
	defer closeStore()
	cfg, err := configure(f, store)
	if err != nil {
		return err
	}
	srv, err := oauthmcp.New(cfg)
	if err != nil {
		return err
	}

	tools := newNotesServer()
	if len(cfg.LinkProviders) > 0 {
		addLinkStatus(tools, srv, f.linkIssuer)
	}
	mux := http.NewServeMux()
	srv.Mount(mux)
	guarded := srv.Protect(gosdk.Handler(srv, tools, &mcp.StreamableHTTPOptions{Stateless: true}))
	if f.openID {
		guarded = gosdk.SignInPerTool(guarded)
	}
	mux.Handle("/mcp", guarded)
	if hasArchive(cfg) {
		mux.Handle(archivePath, guarded)
	}
	if login, ok := cfg.Authenticator.(interface{ Mount(*http.ServeMux) }); ok {
		login.Mount(mux)
	}
	if cfg.Enterprise != nil {
		if err := mountSCIM(mux, srv, cfg); err != nil {
			return err
		}
	}
	health := &health{srv: srv}
	health.check(ctx) // a replica that fails it still serves, since its 503 signs nobody out
	return demo.ServeAndDrain(listener, health.wrap(mux), "", health.drain)
}
