package main

import (
	"flag"
	"log"
	"time"
)

type flags struct {
	addr, issuer, store              string
	archive                          bool
	demoLogin, allowLoopbackFetch    bool
	languages                        bool
	openID                           bool
	deviceFlow                       bool
	publicDiscovery                  bool
	dpop                             bool
	upstreamIssuer, upstreamClientID string
	upstreamScopes                   string
	linkIssuer, linkClientID         string
	billingURL, tenants, pinned      string
	trustIssuer, legacyURL, clients  string
	schemes                          []string

	accessTTL, refreshGrace, entitlementTTL time.Duration
}

func parseFlags() flags {
	var f flags
	flag.StringVar(&f.addr, "addr", "127.0.0.1:8080", "address to listen on; port 0 picks a free one")
	flag.StringVar(&f.issuer, "issuer", "", "public URL (default http:// and the bound address)")
	flag.StringVar(&f.store, "store", "memory:", "memory:, sqlite:PATH, postgres://... or redis://...")
	flag.BoolVar(&f.languages, "languages", false, "show the pages in the browser's language")
	flag.BoolVar(&f.deviceFlow, "device-flow", false, "let programs without a browser sign in by a typed code")
	flag.BoolVar(&f.openID, "openid", false, "share who the person is by OpenID Connect, and list each tool's securitySchemes")
	flag.BoolVar(&f.demoLogin, "demo-login", false, "sign in with any name; needs a loopback address")
	flag.BoolVar(&f.dpop, "dpop", false, "bind tokens to the key of a client that sends DPoP proofs")
	flag.BoolVar(&f.publicDiscovery, "public-discovery", false, "let anyone connect and list the tools")
	flag.StringVar(&f.upstreamIssuer, "upstream-issuer", "", "OpenID Connect issuer to sign in with")
	flag.StringVar(&f.upstreamClientID, "upstream-client-id", "", "client ID at that issuer")
	flag.StringVar(&f.upstreamScopes, "upstream-scopes", "", "more `scopes` to ask of that issuer, with spaces between them")
	flag.StringVar(&f.linkIssuer, "link-issuer", "", "OpenID Connect issuer at which people can link an account; adds the tool link_status")
	flag.StringVar(&f.linkClientID, "link-client-id", "", "client ID at that issuer")
	flag.StringVar(&f.trustIssuer, "trust-issuer", "", "outside issuer whose JWT access tokens are accepted")
	flag.StringVar(&f.legacyURL, "legacy-url", "", "service that knows the refresh tokens of the server that this one replaces")
	flag.StringVar(&f.clients, "clients", "", "`file` with a JSON array of pre-registered clients")
	flag.BoolVar(&f.archive, "archive", false, "serve a second resource, "+archivePath+", with the same scopes and tools")
	flag.StringVar(&f.billingURL, "billing-url", "", "service that says who is entitled")
	flag.StringVar(&f.tenants, "tenants", "", "tenants `file`; turns on enterprise authorization")
	flag.BoolVar(&f.allowLoopbackFetch, "allow-loopback-fetch", false, "let documents and key sets come from loopback")
	flag.StringVar(&f.pinned, "pinned-documents", "", "`file` with a JSON array of client metadata documents")
	flag.Func("allow-scheme", "allow a custom redirect `scheme`", func(name string) error {
		f.schemes = append(f.schemes, name)
		return nil
	})
	flag.DurationVar(&f.accessTTL, "access-ttl", 0, "life of an access token (default 1h)")
	flag.DurationVar(&f.refreshGrace, "refresh-grace", 0, "how long a replaced refresh token works (default 5m)")
	flag.DurationVar(&f.entitlementTTL, "entitlement-ttl", 0, "how long the guard caches an entitlement decision (default 1m)")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q; see -help", flag.Arg(0))
	}
	return f
}
