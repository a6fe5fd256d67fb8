package oauthmcptest_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
)

func TestAUsersBrowserLinksAnAccountThatIsRefreshed(t *testing.T) {
	idp := &oauthmcptest.IdP{}
	service := httptest.NewServer(idp)
	defer service.Close()
	idp.Issuer = service.URL
	idp.SignIn(oauthmcptest.Claims{"sub": "a-17"})
	files, err := upstream.OIDC(upstream.OIDCConfig{ID: "files", Issuer: idp.Issuer, ClientID: "notes"})
	if err != nil {
		t.Fatal(err)
	}
	ts := oauthmcptest.NewServer(t, oauthmcp.Config{LinkProviders: []oauthmcp.Provider{files}}, func(*oauthmcp.Server) http.Handler { return http.NotFoundHandler() })
	ctx := oauthmcp.NewContext(t.Context(), oauthmcp.Principal{Subject: "alice"})
	address, err := ts.LinkURL(ctx, "files", nil, "/settings")
	if err != nil {
		t.Fatal(err)
	}
	alice, bob := ts.Browser(oauthmcp.User{Subject: "alice"}), ts.Browser(oauthmcp.User{Subject: "bob"})
	if page, err := bob.Open(address); err != nil || page.Status != http.StatusForbidden {
		t.Fatalf("bob got %+v, %v", page, err)
	}
	page, err := alice.Open(address)
	if err == nil {
		_, err = page.Submit("decision", "allow")
	}
	if err != nil {
		t.Fatal(err)
	}
	first, err := ts.UpstreamToken(ctx, "files")
	if err != nil {
		t.Fatal(err)
	}
	if second, err := ts.ReplaceUpstreamToken(ctx, "files", first); err != nil || second.AccessToken == first.AccessToken {
		t.Errorf("the token was not refreshed: %v", err)
	}
}

func TestSubmitPostsTheFormThatHasTheButton(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			_ = r.ParseForm()
			fmt.Fprint(w, r.URL.Path, " ", r.PostForm)
			return
		}
		fmt.Fprint(w, `<form method=post action=/disconnect><input name=why><button name=id value=1>Disconnect</button></form>
			<form method=post action=/unlink><input type=hidden name=csrf value=c><button name=id value=2>Unlink</button></form>
			<form method=post action=/remove><input type=hidden name=id value=3><button>Remove</button></form>`)
	}))
	defer server.Close()
	page, err := oauthmcptest.NewBrowser().Open(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	page.Fields.Set("why", "lost")
	for id, want := range map[string]string{
		"1":      "/disconnect map[id:[1] why:[lost]]",
		"2":      "/unlink map[csrf:[c] id:[2]]",
		"3":      "/remove map[id:[3]]",
		"forged": "/disconnect map[id:[forged] why:[lost]]",
	} {
		if got, err := page.Submit("id", id); err != nil || got.Body != want {
			t.Errorf("%s: got %+v, %v; want %s", id, got, err, want)
		}
	}
}
