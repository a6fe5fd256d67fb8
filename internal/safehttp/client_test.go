package safehttp

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const target = "https://app.example/c.json"

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func reply(body io.Reader) *http.Response {
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(body)}
}

func answering(resp *http.Response) transportFunc {
	return func(*http.Request) (*http.Response, error) { return resp, nil }
}

func TestURLs(t *testing.T) {
	for address, ok := range map[string]bool{
		target:                          true,
		"https://xn--bcher-kva.example": true,
		"http://localhost:8080/keys":    true,
		"http://[::1]/keys":             true,
		"http://app.example/c.json":     false,
		"http://localhost.example/keys": false,
		"http://10.0.0.1/keys":          false,
		"https://alice@app.example/":    false,
		"https://ⓛocalhost/":            false,
		"https://b%C3%BCcher.example/":  false,
		"https:///c.json":               false,
		"https://app.example/%zz":       false,
		"file:///c.json":                false,
	} {
		c := New(Options{AllowLoopback: true, AllowPrivate: true, Transport: answering(reply(http.NoBody))})
		if _, err := c.Get(t.Context(), address, 1); (err == nil) != ok {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestOnly200(t *testing.T) {
	for _, code := range []int{204, 206, 301, 302, 304, 307, 403, 404, 503} {
		requests := 0
		c := New(Options{Transport: transportFunc(func(*http.Request) (*http.Response, error) {
			requests++
			return &http.Response{StatusCode: code, Header: http.Header{"Location": {"/elsewhere"}}}, nil
		})})
		_, err := c.Get(t.Context(), target, 1)
		if err == nil || !strings.Contains(err.Error(), fmt.Sprint("status ", code)) || requests != 1 {
			t.Errorf("%d: %v, after %d requests", code, err, requests)
		}
	}
}

func gzipped(size int) *bytes.Buffer {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write(make([]byte, size))
	w.Close()
	return &b
}

func TestSizeLimit(t *testing.T) {
	const limit = 64 << 10
	tests := []struct {
		name, encoding string
		body           io.Reader
		want           error
	}{
		{"at the limit", "", bytes.NewReader(make([]byte, limit)), nil},
		{"past it", "", bytes.NewReader(make([]byte, limit+1)), ErrTooLarge},
		{"endless", "", readerFunc(func(p []byte) (int, error) { return len(p), nil }), ErrTooLarge},
		{"gzip at the limit", "GZIP", gzipped(limit), nil},
		{"gzip past it", "gzip", gzipped(limit + 1), ErrTooLarge},
		{"gzip that expands", "gzip", gzipped(8 << 20), ErrTooLarge},
		{"gzip of much nothing", "gzip", bytes.NewReader(bytes.Repeat(gzipped(0).Bytes(), limit)), ErrTooLarge},
		{"gzip cut short", "gzip", io.LimitReader(gzipped(limit), 30), io.ErrUnexpectedEOF},
		{"not gzip", "gzip", strings.NewReader(`{"plain":true}`), gzip.ErrHeader},
	}
	for _, tt := range tests {
		resp := reply(tt.body)
		resp.Header.Set("Content-Encoding", tt.encoding)
		got, err := New(Options{Transport: answering(resp), Timeout: time.Minute}).Get(t.Context(), target, limit)
		if !errors.Is(err, tt.want) || err == nil && len(got.Body) != limit {
			t.Errorf("%s: %d bytes, %v; want %v", tt.name, len(got.Body), err, tt.want)
		}
	}
}

func TestTimeIsBounded(t *testing.T) {
	for name, transport := range map[string]transportFunc{
		"drips for ever": answering(reply(readerFunc(func([]byte) (int, error) {
			time.Sleep(time.Second)
			return 1, nil
		}))),
		"ignores its context": func(*http.Request) (*http.Response, error) {
			time.Sleep(time.Minute)
			return reply(http.NoBody), nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				_, err := New(Options{Transport: transport}).Get(t.Context(), target, 1<<20)
				if !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != 5*time.Second {
					t.Errorf("after %v: %v", time.Since(start), err)
				}
				time.Sleep(time.Minute) // the bubble fails if a goroutine outlives this
			})
		})
	}
}

func TestPanicIsAnErrorAndFreesItsTurn(t *testing.T) {
	c := New(Options{Transport: transportFunc(func(*http.Request) (*http.Response, error) { panic("boom") })})
	for range maxActivePerSite + 1 {
		if _, err := c.Get(t.Context(), target, 1); err == nil || !strings.Contains(err.Error(), "boom") {
			t.Fatalf("got %v", err)
		}
	}
}

// A crowd makes many calls at once. Hosts named "slow" never answer, and the
// others take 100 ms.
type crowd struct {
	*Client
	sync.WaitGroup
	active, succeeded, refused atomic.Int32
}

func newCrowd() *crowd {
	c := &crowd{}
	c.Client = New(Options{Transport: transportFunc(func(r *http.Request) (*http.Response, error) {
		c.active.Add(1)
		defer c.active.Add(-1)
		if strings.Contains(r.URL.Host, "slow") {
			<-r.Context().Done()
			return nil, r.Context().Err()
		}
		time.Sleep(100 * time.Millisecond)
		return reply(http.NoBody), nil
	})})
	return c
}

func (c *crowd) start(t *testing.T, n int, format string) {
	for i := range n {
		c.Go(func() {
			switch _, err := c.Get(t.Context(), fmt.Sprintf(format, i), 1); {
			case err == nil:
				c.succeeded.Add(1)
			case errors.Is(err, ErrBusy):
				c.refused.Add(1)
			}
		})
	}
	synctest.Wait()
}

func TestOneSlowSiteDoesNotStarveOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCrowd()
		c.start(t, maxPendingPerSite+7, "https://host%d.slow.example/c.json")
		if c.active.Load() != maxActivePerSite || c.refused.Load() != 7 {
			t.Errorf("%d active and %d refused", c.active.Load(), c.refused.Load())
		}
		c.start(t, 1000, "https://healthy.example/%d.json")
		c.Wait()
		if got := c.succeeded.Load(); got != 1000 {
			t.Errorf("%d of 1000 fetches from a healthy host worked", got)
		}
	})
}

func TestAllSitesTogetherAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCrowd()
		start := time.Now()
		c.start(t, maxPending+7, "https://slow%d.example/c.json")
		if c.active.Load() != maxActive || c.refused.Load() != 7 {
			t.Errorf("%d active and %d refused", c.active.Load(), c.refused.Load())
		}
		c.Wait()
		synctest.Wait()
		if l := c.limiters.shared; time.Since(start) != 5*time.Second || l.pending+len(l.sites)+len(l.slots) != 0 {
			t.Errorf("after %v: %d pending, %d sites, %d turns", time.Since(start), l.pending, len(l.sites), len(l.slots))
		}
	})
}

func TestSiteOf(t *testing.T) {
	for host, want := range map[string]string{
		"a.b.example.com":   "example.com",
		"A.Example.COM.":    "example.com",
		"app.example.co.uk": "example.co.uk",
		"localhost":         "localhost",
		"192.0.2.1":         "192.0.2.1",
		"2001:db8:1:2::3":   "2001:db8:1::/48",
	} {
		if got := siteOf(host); got != want {
			t.Errorf("siteOf(%q) = %q, want %q", host, got, want)
		}
	}
}

func TestLifetime(t *testing.T) {
	const fallback = 7 * time.Second
	const noon, onePM = "Mon, 01 Jan 2001 12:00:00 GMT", "Mon, 01 Jan 2001 13:00:00 GMT"
	tests := []struct {
		header http.Header
		want   time.Duration
	}{
		{nil, fallback},
		{http.Header{"Cache-Control": {"public, s-maxage=9"}}, fallback},
		{http.Header{"Cache-Control": {`private, Max-Age="60"`}}, time.Minute},
		{http.Header{"Cache-Control": {"max-age=90"}, "Age": {"30"}}, time.Minute},
		{http.Header{"Cache-Control": {"max-age=90"}, "Age": {"99999999999999999999"}}, 0},
		{http.Header{"Cache-Control": {"max-age=60"}, "Age": {"-30"}, "Expires": {noon}}, time.Minute},
		{http.Header{"Cache-Control": {"max-age=99999999999999999999"}}, (1<<31 - 1) * time.Second},
		{http.Header{"Cache-Control": {"max-age=-1"}}, 0},
		{http.Header{"Cache-Control": {"max-age=60", "no-cache"}}, 0},
		{http.Header{"Cache-Control": {"max-age=60,no-store"}}, 0},
		{http.Header{"Date": {noon}, "Expires": {onePM}, "Age": {"60"}}, 59 * time.Minute},
		{http.Header{"Date": {onePM}, "Expires": {noon}}, 0},
		{http.Header{"Expires": {noon}}, 0},
		{http.Header{"Expires": {"0"}}, 0},
	}
	for _, tt := range tests {
		if got := (Response{Header: tt.header}).Lifetime(fallback); got != tt.want {
			t.Errorf("%v: got %v, want %v", tt.header, got, tt.want)
		}
	}
}
