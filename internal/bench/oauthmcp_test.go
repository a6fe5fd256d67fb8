package bench

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/cimd"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// everyURL is a network on which every URL has this JSON, so that nothing is dialled.
type everyURL []byte

func (body everyURL) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "max-age=3600")
	_, _ = w.Write(body)
	resp := w.Result()
	resp.Request = r
	return resp, nil
}

// defaults has only what a server cannot do without. The client's document is fetched and
// cached, not pinned.
func defaults(store storage.Store) oauthmcp.Config {
	document, _ := json.Marshal(cimd.Document{
		ClientID: clientID, ClientName: "Benchmark", RedirectURIs: []string{redirectURI},
		GrantTypes: []string{"authorization_code", "refresh_token"},
	})
	return oauthmcp.Config{
		Issuer:    issuer,
		Resources: []oauthmcp.Resource{{URL: resource, Name: "Notes", Scopes: []oauthmcp.Scope{{Name: scope, Default: true}}}},
		Store:     store,
		Keys:      []oauthmcp.Key{oauthmcp.Key([]byte("a key for benchmarks, not secret"))},
		Network:   cimd.Network{Transport: everyURL(document)},
		Logger:    discard,
		Authenticator: oauthmcp.AuthenticatorFunc(func(_ http.ResponseWriter, r *http.Request, _ oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: r.Header.Get(userHeader)}, nil
		}),
	}
}

// A wrappedStore adds nothing to a store, but hides its type from the server.
type wrappedStore struct{ storage.Store }

// startWrapped takes the path of every store but the memory store: each call runs under
// CallTimeout, and the guard reads the grant's whole row.
func startWrapped(tb testing.TB) (server, func()) {
	s, _ := newOAuthMCP(tb, defaults(wrappedStore{memory.New()}))
	return s, func() {}
}

// startShortcut takes the path that only a *memory.Store gets: the guard reads only the grant's
// version, with no timeout.
func startShortcut(tb testing.TB) (server, func()) {
	s, _ := newOAuthMCP(tb, defaults(memory.New()))
	return s, func() {}
}

func newOAuthMCP(tb testing.TB, cfg oauthmcp.Config) (server, *oauthmcp.Server) {
	// The consent page is never timed. To keep set-up quick it is just the body of a yes.
	cfg.Pages.Consent = func(w io.Writer, page oauthmcp.ConsentPage) error {
		_, err := io.WriteString(w, page.Form.Hidden.Encode()+"&decision=allow")
		return err
	}
	srv, err := oauthmcp.New(cfg)
	expect.NoError(tb, err)
	mux := http.NewServeMux()
	srv.Mount(mux)
	mux.Handle("/mcp", srv.Protect(admitted))
	return server{mux, clientID, func(subject string) string {
		page := mustServe(tb, mux, client(clientID).authorizeRequest(subject), http.StatusOK)
		cookie, _, _ := strings.Cut(page.Header().Get("Set-Cookie"), ";")
		r := newRequest(http.MethodPost, "/oauth/authorize", page.Body)
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		r.Header.Set("Cookie", cookie)
		r.Header.Set(userHeader, subject)
		return redirected(tb, mustServe(tb, mux, r, http.StatusSeeOther), "code")
	}}, srv
}
