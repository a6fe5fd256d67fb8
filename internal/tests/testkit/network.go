package testkit

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
)

// A Network is the whole world of a test: it hands each request to the handler of its host, in
// this process. It opens no socket, so it works in a synctest bubble.
type Network struct{ hosts sync.Map }

// Serve puts h at a host, in place of whatever was there.
func (n *Network) Serve(host string, h http.Handler) { n.hosts.Store(host, h) }

// Drop makes a host unreachable.
func (n *Network) Drop(host string) { n.hosts.Delete(host) }

// RoundTrip implements [http.RoundTripper].
func (n *Network) RoundTrip(r *http.Request) (*http.Response, error) {
	h, ok := n.hosts.Load(r.URL.Host)
	if !ok {
		return nil, fmt.Errorf("testkit: no host %q", r.URL.Host)
	}
	received := r.Clone(r.Context())
	received.URL.Scheme, received.URL.Host, received.RequestURI = "", "", r.URL.RequestURI()
	if received.Body == nil {
		received.Body = http.NoBody
	}
	if received.Host == "" {
		received.Host = r.URL.Host
	}
	recorder := httptest.NewRecorder()
	h.(http.Handler).ServeHTTP(recorder, received)
	resp := recorder.Result()
	resp.Request = r
	return resp, nil
}

// Client returns a client on this network that follows no redirects.
func (n *Network) Client() *http.Client {
	return &http.Client{Transport: n, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// JSON returns a handler that answers every request with value.
func JSON[T any](value T) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(value)
	})
}
