package main

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"slices"

	"github.com/gooauthmcp/go-oauthmcp/cimd"
	"github.com/gooauthmcp/go-oauthmcp/examples/internal/stores"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// configure turns the flags into the library's configuration.
func configure(f flags, store stores.Store) (oauthmcp.Config, error) {
	issuesTokens := f.demoLogin || f.upstreamIssuer != "" || f.tenants != "" || f.clients != ""
	sealedIn := f.store
	if !issuesTokens {
		sealedIn = "memory:" // a guard alone puts nothing sealed in its store
	}
	key, err := stores.Key(sealedIn)
	if err != nil {
		return oauthmcp.Config{}, err
	}
	cfg := oauthmcp.Config{
		Issuer:          f.issuer,
		Resources:       []oauthmcp.Resource{notesResource(origin(f.issuer) + "/mcp")},
		Store:           store,
		Keys:            []oauthmcp.Key{key},
		RedirectSchemes: f.schemes,
		Network:         cimd.Network{AllowLoopback: f.allowLoopbackFetch},
		AccessTTL:       f.accessTTL,
		RefreshGrace:    f.refreshGrace,
		EntitlementTTL:  f.entitlementTTL,
	}
	if !issuesTokens && f.trustIssuer == "" {
		return cfg, errors.New("nobody could sign in: give -demo-login, -upstream-issuer or -tenants; or else -clients or -trust-issuer")
	}
	if !issuesTokens && f.store == "memory:" {
		cfg.Store = nil // a guard alone needs one only for revocations, which must last
	}
	err = addFeatures(&cfg, f, store)
	return cfg, err
}

// addFeatures turns on what the flags ask for. A function whose flag is empty adds nothing.
func addFeatures(cfg *oauthmcp.Config, f flags, store stores.Store) error {
	err := cmp.Or(
		addMovingIn(cfg, f.legacyURL),
		addClients(cfg, f.clients),
		addRoots(cfg, os.Getenv("SSL_CERT_FILE")),
		addSignIn(cfg, f),
		addLinkProvider(cfg, f),
		addBilling(cfg, f.billingURL),
		addPinnedDocuments(cfg, f.pinned),
		addTenants(cfg, f.tenants, store),
	)
	if err != nil {
		return err
	}
	if f.trustIssuer != "" {
		cfg.OutsideIssuers = []oauthmcp.OutsideIssuer{{Issuer: f.trustIssuer}}
	}
	if f.dpop {
		cfg.DPoP = &oauthmcp.DPoP{}
	}
	if f.publicDiscovery {
		cfg.Resources[0].Rules.Methods = publicDiscovery()
	}
	if f.deviceFlow {
		addDeviceFlow(cfg)
	}
	if f.languages {
		translate(cfg)
	}
	if f.openID {
		addOpenID(cfg)
	}
	if f.archive || slices.ContainsFunc(cfg.Clients, func(c oauthmcp.Client) bool { return len(c.Exchanges) > 0 }) {
		addArchive(cfg) // last, so that it has all that the other flags have given the first
	}
	return nil
}

func origin(issuer string) string {
	u, err := url.Parse(issuer)
	if err != nil {
		return issuer // oauthmcp.New will say what is wrong with it
	}
	return u.Scheme + "://" + u.Host
}
