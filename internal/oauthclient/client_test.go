package oauthclient_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
)

// The tests of packages issuer and upstream cover whole sign-ins through this package.

// serve answers every request in the same way, and counts them.
func serve(t *testing.T, status int, body string) (*httptest.Server, *atomic.Int32) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
	t.Cleanup(server.Close)
	return server, &requests
}

func outcome(err error) string {
	if e, ok := errors.AsType[*oauthclient.RefusedError](err); ok {
		return fmt.Sprintf("refused %d %s, grant invalid %t", e.Status, e.Code, e.GrantInvalid())
	}
	if e, ok := errors.AsType[*oauthclient.UnavailableError](err); ok {
		return fmt.Sprintf("unavailable %d", e.Status)
	}
	return fmt.Sprint(err)
}

func TestRefusalsAreToldFromOutages(t *testing.T) {
	const invalidGrant = `{"error":"invalid_grant","error_description":"SECRET"}`
	for _, tt := range []struct {
		status     int
		body, want string
	}{
		{200, `{"access_token":"a"}`, "<nil>"},
		{400, invalidGrant, "refused 400 invalid_grant, grant invalid true"},
		{200, invalidGrant, "refused 200 invalid_grant, grant invalid true"},
		{404, invalidGrant, "refused 404 invalid_grant, grant invalid false"},
		{401, `{"error":"invalid_client"}`, "refused 401 invalid_client, grant invalid false"},
		{400, `{"error":"SECRET"}`, "refused 400 SECRET, grant invalid false"},
		{408, invalidGrant, "unavailable 408"},
		{429, invalidGrant, "unavailable 429"},
		{500, invalidGrant, "unavailable 500"},
		{400, "SECRET", "unavailable 400"},
		{307, "", "unavailable 307"},
		{200, `{"access_token":"a","expires_in":"SECRET"}`, "unavailable 0"},
	} {
		server, requests := serve(t, tt.status, tt.body)
		client := oauthclient.Client{
			ID: "app", Secret: "SECRET", Endpoint: oauth2.Endpoint{TokenURL: server.URL},
			HTTP: oauthclient.NewHTTPClient(server.Client(), time.Minute),
		}
		_, exchangeErr := client.Exchange(t.Context(), oauthclient.Request{Verifier: "SECRET"}, "SECRET")
		_, refreshErr := client.Refresh(t.Context(), "SECRET")
		for _, err := range []error{exchangeErr, refreshErr} {
			if got := outcome(err); got != tt.want || strings.Contains(fmt.Sprint(err), "SECRET") {
				t.Errorf("%d %s: got %s (%v), want %s", tt.status, tt.body, got, err, tt.want)
			}
		}
		if n := requests.Load(); n != 2 {
			t.Errorf("%d %s: two calls made %d requests", tt.status, tt.body, n)
		}
	}
}

func TestPostBoundsTheResponse(t *testing.T) {
	const limit = 256 << 10
	for _, tt := range []struct {
		status, size int
		want         string
	}{
		{201, limit, "201 262144 <nil>"},
		{201, limit + 1, "larger than 256 KiB"},
		{400, 2, "400 2 <nil>"},
		{502, limit + 1, "502 0 <nil>"},
	} {
		server, _ := serve(t, tt.status, strings.Repeat("x", tt.size))
		status, body, err := oauthclient.Post(t.Context(), server.Client(), server.URL, []byte("{}"))
		if got := fmt.Sprint(status, len(body), err); !strings.Contains(got, tt.want) {
			t.Errorf("status %d with %d bytes: got %s, want %s", tt.status, tt.size, got, tt.want)
		}
	}
}
