package oauthmcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/loopback"
	"github.com/gooauthmcp/go-oauthmcp/internal/mistakes"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// isGuardOnly reports whether the server takes outside tokens, and issues none of its own.
func (c *Config) isGuardOnly() bool { return len(c.OutsideIssuers) > 0 && !c.issuesTokens() }

// setGuardOnlyDefaults fills in what only an authorization server has to be told. A store keeps
// servers apart by their issuers, so with one the host must name that.
func (c *Config) setGuardOnlyDefaults() {
	if c.Store != nil {
		return
	}
	c.Store = noStore{}
	if c.Issuer == "" && len(c.Resources) > 0 { // auth.md and the errors are still served below it
		c.Issuer, _, _ = resource.Canonical(c.Resources[0].URL)
	}
}

// validateGuardOnly refuses settings that look as if they limited outside tokens.
func (c *Config) validateGuardOnly(m *mistakes.List) {
	if c.ClientPolicy != nil {
		m.Add("ClientPolicy", "is not asked about outside tokens, and this server issues none; check Principal.ClientID in Entitlements")
	}
	if c.inMemory() && !loopback.IsURL(c.Issuer) {
		m.Add("Store", "is the memory store, which would let everyone who was revoked back in at a restart; "+
			"leave it out, or use one that lasts, such as sqlite.Open")
	}
}

func (c *Config) hasStore() bool {
	_, none := c.Store.(noStore)
	return !none
}

// checkOutsideSubject finds a subject whose revocation would look as if it had worked, and reach nobody.
func (s *Server) checkOutsideSubject(subject string) error {
	if !s.onlyOutsideSubjects || subject == "" {
		return nil
	}
	issuers := s.revoker.OutsideIssuers
	if p, ok := grant.SplitOwnSubject(subject); ok && p.Tenant == "" && slices.Contains(issuers, p.Issuer) {
		return nil
	}
	return fmt.Errorf("oauthmcp: nobody here has that subject; without Config.Accounts, an outside issuer's person is provider:ISSUER#SUB, "+
		"where ISSUER is exactly one of %q", issuers)
}

// asIssuer returns the handler of one of an authorization server's endpoints or, for a server that
// is only a guard, one that says so.
func (s *Server) asIssuer(h http.Handler) http.Handler {
	if !s.guardOnly {
		return h
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		failure := catalog.NotFound.Withf("This server issues no tokens. Its resource metadata names those that do.")
		s.guard.Respond.WriteError(w, s.audit.Answer(r.Context(), audit.Event{}, failure))
	})
}

var (
	errGuardOnly = errors.New("oauthmcp: this server is only a guard, and has no clients; register them at the outside issuer")
	errNoStore   = errors.New("this server has no store, so it has no grants and can revoke nothing; set Config.Store and Config.Issuer, or revoke at the outside issuer")
)

// noStore stands in for the store of a server that has none. Nothing has ever been revoked in it,
// and all else fails with an error that says what is missing.
type noStore struct{}

func (noStore) GetMarks(_ context.Context, _ string, ids []string) ([]int64, error) {
	return make([]int64, len(ids)), nil
}

func (noStore) SetMark(context.Context, storage.Key, int64, time.Time) error { return errNoStore }
func (noStore) RaiseMark(context.Context, storage.Key, int64) error          { return errNoStore }
func (noStore) AddClient(context.Context, storage.Client) error              { return errNoStore }
func (noStore) PutClient(context.Context, storage.Client) error              { return errNoStore }
func (noStore) DeleteClient(context.Context, storage.Key) error              { return errNoStore }
func (noStore) CreateCode(context.Context, storage.Code) error               { return errNoStore }
func (noStore) ConsumeCode(context.Context, storage.Key, string) error       { return errNoStore }
func (noStore) CreateGrant(context.Context, storage.Grant, []string) error   { return errNoStore }
func (noStore) SwapGrant(context.Context, storage.Grant) error               { return errNoStore }
func (noStore) DeleteGrant(context.Context, storage.Key) error               { return errNoStore }

func (noStore) GetClient(context.Context, storage.Key) (storage.Client, error) {
	return storage.Client{}, errNoStore
}

func (noStore) GetCode(context.Context, storage.Key) (storage.Code, error) {
	return storage.Code{}, errNoStore
}

func (noStore) GetGrant(context.Context, storage.Key) (storage.Grant, error) {
	return storage.Grant{}, errNoStore
}

func (noStore) ListGrants(context.Context, storage.GrantQuery) (storage.GrantPage, error) {
	return storage.GrantPage{}, errNoStore
}
