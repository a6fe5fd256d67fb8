package jwks

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/gooauthmcp/go-oauthmcp/internal/safehttp"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

const keysURI = "https://idp.example/keys"

// An idp is a transport that serves pages by URL. It picks its answer at once,
// and takes a second to deliver it.
type idp struct {
	cache *Cache

	mu           sync.Mutex
	pages        map[string][]byte
	cacheControl string
	requests     int
}

func newIDP(keys ...string) *idp {
	p := &idp{pages: map[string][]byte{keysURI: setOf(keys...)}}
	p.cache = NewCache(safehttp.New(safehttp.Options{Transport: p}))
	return p
}

func (p *idp) RoundTrip(r *http.Request) (*http.Response, error) {
	defer time.Sleep(time.Second)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests++
	w := httptest.NewRecorder()
	w.Header().Set("Cache-Control", p.cacheControl)
	page := p.pages["https://"+r.URL.Host+r.URL.Path]
	if page == nil {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_, _ = w.Write(page)
	return w.Result(), nil
}

// publish replaces the key set. Nil is an outage.
func (p *idp) publish(set []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pages[keysURI] = set
}

func answer(err error) string {
	switch {
	case err == nil:
		return "yes"
	case errors.Is(err, ErrSignature):
		return "no"
	}
	return "don't know"
}

func (p *idp) expect(t *testing.T, jws *jose.JSONWebSignature, want string) {
	t.Helper()
	payload, err := p.cache.Verify(t.Context(), Source{URI: keysURI}, jws)
	if answer(err) != want || (string(payload) == "payload") != (want == "yes") {
		t.Errorf("got %q, %v; want %s", payload, err, want)
	}
}

func (p *idp) expectRequests(t *testing.T, want int) {
	t.Helper()
	if p.requests != want {
		t.Errorf("%d requests, want %d", p.requests, want)
	}
}

var (
	oldKey, nextKey = newKey(), newKey()
	oldJWK, nextJWK = jwk(oldKey, "old"), jwk(nextKey, "next")
	byOld, byNext   = sign(oldKey, jose.ES256, "old"), sign(nextKey, jose.ES256, "next")
	byStranger      = sign(newKey(), jose.ES256, "stranger")
)

func TestCallersShareOneFetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newIDP(oldJWK)
		var wg sync.WaitGroup
		for range 32 {
			wg.Go(func() { p.expect(t, byOld, "yes") })
		}
		wg.Wait()
		p.expect(t, byOld, "yes")
		p.expect(t, sign(nextKey, jose.ES256, "old"), "no")
		p.expect(t, nil, "no")
		p.expectRequests(t, 1)
	})
}

func TestRotation(t *testing.T) {
	for name, tt := range map[string]struct {
		oldID, nextID string
		wait          time.Duration
	}{
		"new id":  {"a", "b", 0},
		"no ids":  {"", "", 0},
		"same id": {"a", "a", time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newIDP(jwk(oldKey, tt.oldID))
				p.expect(t, sign(oldKey, jose.ES256, tt.oldID), "yes")
				p.publish(setOf(jwk(nextKey, tt.nextID)))
				time.Sleep(tt.wait)
				p.expect(t, sign(nextKey, jose.ES256, tt.nextID), "yes")
				p.expect(t, sign(oldKey, jose.ES256, tt.oldID), "no")
			})
		})
	}
}

func TestWithdrawnKeyExpires(t *testing.T) {
	for header, lifetime := range map[string]time.Duration{
		"": 15 * time.Minute, "no-store": 5 * time.Minute, "max-age=600": 10 * time.Minute, "max-age=86400": time.Hour,
	} {
		synctest.Test(t, func(t *testing.T) {
			p := newIDP(oldJWK)
			p.cacheControl = header
			p.expect(t, byOld, "yes")
			p.publish(setOf(nextJWK))
			time.Sleep(lifetime - 1)
			p.expect(t, byOld, "yes")
			time.Sleep(time.Nanosecond)
			p.expect(t, byOld, "no")
			p.expectRequests(t, 2)
		})
	}
}

func TestRateLimitIsNeverANo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newIDP(oldJWK)
		for range 1 + refetchBurst {
			p.expect(t, byStranger, "no")
		}
		before := p.requests

		p.publish(setOf(oldJWK, nextJWK))
		for range 100 {
			p.expect(t, byNext, "don't know")
		}
		p.expect(t, byOld, "yes")
		p.expectRequests(t, before)
		time.Sleep(refetchInterval)
		p.expect(t, byNext, "yes")
	})
}

func TestKeyPublishedDuringAFetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newIDP(oldJWK)
		var wg sync.WaitGroup
		wg.Go(func() { p.expect(t, byOld, "yes") })
		synctest.Wait()
		p.publish(setOf(oldJWK, nextJWK))
		for range 32 {
			wg.Go(func() { p.expect(t, byNext, "yes") })
		}
		wg.Wait()
		p.expectRequests(t, 2)
	})
}

func TestOutage(t *testing.T) {
	for name, broken := range map[string][]byte{
		"503":       nil,
		"HTML":      []byte("<html>"),
		"no keys":   setOf(),
		"a secret":  setOf(nextJWK, `{"kty":"oct","k":"AAAA"}`),
		"too large": fmt.Appendf(nil, "%-*s", maxSetBytes+1, setOf(nextJWK)),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newIDP()
				p.publish(broken)
				p.expect(t, byOld, "don't know")
				p.publish(setOf(oldJWK))
				p.expect(t, byOld, "yes")

				p.publish(broken)
				for range 2 * refetchBurst {
					p.expect(t, byNext, "don't know")
				}
				p.expect(t, byOld, "yes")
				p.publish(setOf(nextJWK))
				p.expect(t, byNext, "yes")

				p.publish(broken)
				time.Sleep(defaultLifetime)
				p.expect(t, byNext, "don't know")
			})
		})
	}
}

func TestDiscovery(t *testing.T) {
	const (
		issuer  = "https://idp.example/tenant"
		oidc    = "https://idp.example/tenant/.well-known/openid-configuration"
		rfc8414 = "https://idp.example/.well-known/oauth-authorization-server/tenant"
	)
	metadata := func(issuer, uri string) string { return fmt.Sprintf(`{"issuer":%q,"jwks_uri":%q}`, issuer, uri) }
	tests := []struct{ issuer, address, page, want string }{
		{issuer, oidc, metadata(issuer, keysURI), ""},
		{issuer, rfc8414, metadata(issuer, keysURI), ""},
		{issuer + "/", oidc, metadata(issuer+"/", keysURI), ""},
		{"https://idp.example", "https://idp.example/.well-known/openid-configuration", metadata("https://idp.example", keysURI), ""},
		{issuer, oidc, metadata(issuer+"/", keysURI), "must be exactly"},
		{issuer, rfc8414, metadata("https://other.example", keysURI), "must be exactly"},
		{issuer, oidc, metadata(issuer, ""), "no jwks_uri"},
		{issuer, oidc, metadata(issuer, "http://idp.example/keys"), "must use https"},
		{issuer, oidc, "<html>", "not JSON"},
		{issuer + "?x", oidc, metadata(issuer+"?x", keysURI), "no query"},
		{"", oidc, metadata("", keysURI), "must use https"},
	}
	for _, tt := range tests {
		synctest.Test(t, func(t *testing.T) {
			p := newIDP(oldJWK)
			p.pages[tt.address] = []byte(tt.page)
			_, err := p.cache.Verify(t.Context(), Source{Issuer: tt.issuer}, byOld)
			if answer(err) == "no" || (err == nil) != (tt.want == "") || err != nil && !strings.Contains(err.Error(), tt.want) {
				t.Errorf("%+v: %v", tt, err)
			}
		})
	}
}

func TestKeySetAddressIsNotAnIssuer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newIDP(oldJWK)
		p.expect(t, byOld, "yes")
		if _, err := p.cache.Verify(t.Context(), Source{Issuer: keysURI}, byOld); err == nil {
			t.Error("keys cached for a URI verified for an issuer of the same name")
		}
	})
}

func TestCacheIsBoundedByBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const idBytes = 200 << 10
		p := newIDP(oldJWK, jwk(nextKey, strings.Repeat("x", idBytes)))
		const room = maxCacheBytes / idBytes
		for i := range room + 20 {
			expect.Value(p.cache.Verify(t.Context(), Source{URI: fmt.Sprint(keysURI, "?", i)}, byOld))
		}
		if n := p.cache.entries.Len(); n > room || n < room/2 {
			t.Errorf("%d sets are cached, with room for %d", n, room)
		}
	})
}
