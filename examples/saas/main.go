// Command saas is a notes service with many customers, who are made while it runs. Each has a URL
// of its own, /t/ID/mcp, and may bring its own identity provider. At /mcp, one URL for all, the
// person picks a customer.
//
// Run it with -help for its flags. It reads its key from OAUTHMCP_KEY, and the bearer token for
// /admin/customers from ADMIN_TOKEN.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gooauthmcp/go-oauthmcp/cimd"
	"github.com/gooauthmcp/go-oauthmcp/examples/internal/demo"
	"github.com/gooauthmcp/go-oauthmcp/examples/internal/stores"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/gosdk"
)

type flags struct {
	addr, issuer, store           string
	demoLogin, allowLoopbackFetch bool
	entitlementTTL                time.Duration
}

func main() {
	var f flags
	flag.StringVar(&f.addr, "addr", "127.0.0.1:8080", "address to listen on; port 0 picks a free one")
	flag.StringVar(&f.issuer, "issuer", "", "public URL (default http:// and the bound address)")
	flag.StringVar(&f.store, "store", "memory:", "memory:, sqlite:PATH, postgres://... or redis://...")
	flag.BoolVar(&f.demoLogin, "demo-login", false, "sign members in with any name; needs a loopback address")
	flag.BoolVar(&f.allowLoopbackFetch, "allow-loopback-fetch", false, "let documents and customers' providers be on loopback")
	flag.DurationVar(&f.entitlementTTL, "entitlement-ttl", 0, "how long a customer or a membership is cached (default 1m)")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q; see -help", flag.Arg(0))
	}
	if err := run(context.Background(), f); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, f flags) error {
	listener, issuer, err := demo.Listen(f.addr, f.issuer, f.demoLogin)
	if err != nil {
		return err
	}
	f.issuer = issuer
	key, err := stores.Key(f.store)
	if err != nil {
		return err
	}
	store, closeStore, err := stores.Open(ctx, f.store)
	if err != nil {
		return fmt.Errorf("-store: %w", err)
	}
	defer closeStore()
	adminToken, hint := os.Getenv("ADMIN_TOKEN"), ""
	if adminToken == "" {
		hint = "ADMIN_TOKEN is not set, so no customer can be made or changed.\n"
	}
	handler, err := newHandler(f, store, key, adminToken)
	if err != nil {
		return err
	}
	return demo.Serve(listener, handler, hint)
}

func newHandler(f flags, store stores.Store, key oauthmcp.Key, adminToken string) (http.Handler, error) {
	issuer, err := url.Parse(f.issuer)
	if err != nil {
		return nil, fmt.Errorf("-issuer: %w", err)
	}
	origin := issuer.Scheme + "://" + issuer.Host
	db := newDatabase(store, f.issuer)
	hooks := resolvers{db}
	cfg := oauthmcp.Config{
		Issuer:            f.issuer,
		Resources:         []oauthmcp.Resource{notesResource(origin + "/mcp"), notesResource(origin + "/t/{customer}/mcp")},
		ResourceResolver:  hooks,
		WorkspaceResolver: hooks,
		ProviderResolver:  hooks,
		Store:             store,
		Keys:              []oauthmcp.Key{key},
		Network:           cimd.Network{AllowLoopback: f.allowLoopbackFetch},
		EntitlementTTL:    f.entitlementTTL,
	}
	mux := http.NewServeMux()
	login := demo.Login{Issuer: f.issuer, Key: key}
	if f.demoLogin {
		cfg.Authenticator = loginOrSSO{login, db}
	}
	srv, err := oauthmcp.New(cfg)
	if err != nil {
		return nil, err
	}

	srv.Mount(mux)
	kept := &notes{byWorkspace: map[string][]string{}}
	tools := srv.Protect(gosdk.Handler(srv, newNotesServer(kept), &mcp.StreamableHTTPOptions{Stateless: true}))
	mux.Handle("/mcp", tools)
	mux.Handle("/t/{customer}/mcp", tools)
	admin{token: adminToken, db: db, notes: kept, srv: srv, network: cfg.Network}.mount(mux)
	if f.demoLogin {
		login.Mount(mux)
	}
	return mux, nil
}
