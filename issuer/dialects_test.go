package issuer_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/issuer"
)

func TestMetadataMayMoveWithinItsOrigin(t *testing.T) {
	s := newSite(t)
	for _, path := range []string{resourcePath + "/mcp", metadataPath} {
		s.move(path, "/moved"+path)
		s.routes[path] = http.RedirectHandler("/moved"+path, http.StatusMovedPermanently).ServeHTTP
	}
	signIn(t, newClient(), s)

	s.move("/token", "/moved/token")
	s.routes["/token"] = redirect("/moved/token")
	flow := begin(t, newClient(), s)
	_, err := flow.Finish(t.Context(), s.approval(flow))
	if expect.ErrorWith(t, err, "status 307"); len(s.received("/moved/token")) > 0 {
		t.Error("a code followed a redirect")
	}
}

func TestAnMCPURLMayHaveAFinalSlashThatItsMetadataLacks(t *testing.T) {
	s := newSite(t)
	s.routes["/mcp/"], s.routes["/mcp/x"] = s.routes["/mcp"], s.routes["/mcp"]
	if server, err := newClient().Discover(t.Context(), s.url+"/mcp/"); err != nil || server.Resource() != s.url+"/mcp" {
		t.Errorf("got %v, %v", server, err)
	}
	if _, err := newClient().Discover(t.Context(), s.url+"/mcp/x"); !errors.Is(err, issuer.ErrMismatch) {
		t.Errorf("got %v", err)
	}
}

func TestASecretThatBasicLeavesAmbiguous(t *testing.T) {
	const secret = "a/b+c="
	s, c := newSite(t), newClient()
	c.Credentials = []issuer.Credentials{{Issuer: s.id(), ClientID: "app", ClientSecret: secret}}
	grant := s.routes["/token"]
	s.routes["/token"] = func(w http.ResponseWriter, r *http.Request) {
		if _, undecoded, _ := r.BasicAuth(); undecoded != secret && r.PostFormValue("client_secret") != secret {
			http.Error(w, `{"error":"invalid_client"}`, http.StatusUnauthorized) // as text/plain
			return
		}
		grant(w, r)
	}
	flow := begin(t, c, s)
	_, err := flow.Finish(t.Context(), s.approval(flow))
	if refusal, ok := errors.AsType[*issuer.Error](err); !ok || refusal.Code != "invalid_client" {
		t.Errorf("got %v", err)
	}
	expect.ErrorWith(t, err, "AuthMethod")

	s.metadata.TokenEndpointAuthMethodsSupported = []string{"client_secret_basic", "client_secret_post"}
	signIn(t, c, s)
}
