package oauthmcptest_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

func echoUpstream(srv *oauthmcp.Server) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p, _ := oauthmcp.FromContext(r.Context())
		token, err := srv.UpstreamToken(r.Context(), "idp")
		switch {
		case errors.Is(err, oauthmcp.ErrDenied):
			fmt.Fprint(w, "ended")
		case err != nil:
			fmt.Fprint(w, err)
		default:
			fmt.Fprintf(w, "%s %s %v %s", p.Subject, p.Data, p.Scopes, token.AccessToken)
		}
	})
}

func wantBody(t *testing.T, client *http.Client, address, want string) {
	t.Helper()
	resp, err := client.Get(address)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); !strings.Contains(string(body), want) {
		t.Errorf("got %d %s, want %q", resp.StatusCode, body, want)
	}
}

func TestAUserCanHaveAnUpstreamToken(t *testing.T) {
	ts, alice := oauthmcptest.NewServer(t, hostConfig(), echoUpstream), oauthmcp.User{Subject: "alice", Data: []byte("pro")}
	first := ts.WithUpstream("idp", &oauth2.Token{AccessToken: "one"}).Client(alice, "notes:write")
	second := ts.WithUpstream("idp", &oauth2.Token{AccessToken: "two"}).Client(alice)
	expired := ts.WithUpstream("idp", &oauth2.Token{AccessToken: "old", RefreshToken: "r", Expiry: time.Now().Add(-time.Hour)}).Client(alice)
	wantBody(t, first, ts.ResourceURL, "alice pro [notes:write] one")
	wantBody(t, second, ts.ResourceURL, "alice pro [notes:read] two")
	wantBody(t, expired, ts.ResourceURL, "ended")
	wantBody(t, ts.Client(alice), ts.ResourceURL, oauthmcp.ErrNoUpstreamToken.Error())
}

func TestWithUpstreamNeedsAnAccessToken(t *testing.T) {
	ts := oauthmcptest.NewServer(failureT{t}, hostConfig(), echoUpstream)
	for _, token := range []*oauth2.Token{nil, {}} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, "needs a token with an AccessToken") {
					t.Errorf("%v: %s", token, got)
				}
			}()
			ts.WithUpstream("idp", token)
		}()
	}
}
