package oauthmcp_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
)

func TestRoutesListHEADForDocumentsAlone(t *testing.T) {
	s := testkit.New(t)
	heads := map[string]http.Handler{}
	for _, route := range s.Routes() {
		if route.Method == http.MethodHead {
			heads[route.Path] = route.Handler
		}
	}
	for _, route := range s.Routes() {
		if route.Method != http.MethodGet {
			continue
		}
		address := testkit.Issuer + route.Path
		isDocument := address != s.Endpoint("authorize") && address != s.Endpoint("connections")
		if head, listed := heads[route.Path]; listed != isDocument {
			t.Errorf("HEAD %s is listed: %t", route.Path, listed)
		} else if listed {
			w := httptest.NewRecorder()
			if head.ServeHTTP(w, httptest.NewRequest(http.MethodHead, address, nil)); w.Code != http.StatusOK {
				t.Errorf("HEAD %s: %d", route.Path, w.Code)
			}
		}
	}
}

func TestMountLeavesRoomForAHostsCatchAll(t *testing.T) {
	s := testkit.New(t)
	for _, pattern := range []string{"/", "GET /", "GET /{path...}", "GET /{name}"} {
		mux := http.NewServeMux()
		mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })
		s.Mount(mux)
		for path, want := range map[string]int{"/auth.md": http.StatusOK, "/home": http.StatusTeapot} {
			w := httptest.NewRecorder()
			if mux.ServeHTTP(w, httptest.NewRequest(http.MethodHead, testkit.Issuer+path, nil)); w.Code != want {
				t.Errorf("beside %q, HEAD %s got %d", pattern, path, w.Code)
			}
		}
	}
}
