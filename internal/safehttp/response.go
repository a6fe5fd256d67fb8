package safehttp

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/bounded"
)

// ErrTooLarge reports a body that is past the caller's limit.
var ErrTooLarge = bounded.ErrTooLarge

// gzipOverhead is room for gzip's framing around a body that does not shrink.
const gzipOverhead = 1 << 10

// A Response is a response with status 200 and its whole body.
type Response struct {
	Body   []byte
	Header http.Header
}

// readBody reads and decompresses a body, which may be maxBytes long afterwards.
func readBody(ctx context.Context, resp *http.Response, maxBytes int64) ([]byte, error) {
	wire := contextReader{ctx, resp.Body}
	switch encoding := strings.ToLower(resp.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
		return bounded.ReadAll(wire, maxBytes)
	case "gzip", "x-gzip":
		// Both sides are bounded: a gzip stream can also go on for ever and yield nothing.
		compressed, err := bounded.ReadAll(wire, maxBytes+gzipOverhead)
		if err != nil {
			return nil, err
		}
		plain, err := gzip.NewReader(bytes.NewReader(compressed))
		if err != nil {
			return nil, fmt.Errorf("reading the gzip header: %w", err)
		}
		return bounded.ReadAll(plain, maxBytes)
	default:
		return nil, fmt.Errorf("unsupported Content-Encoding %.32q", encoding)
	}
}

// A contextReader stops reading a slow body when its context ends, even if the
// host's own transport ignores the context.
type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.r.Read(p)
}

// Storable reports whether the response may be cached at all (RFC 9111, section 3).
func (r Response) Storable() bool {
	_, noStore := r.directive("no-store")
	return !noStore
}

// Lifetime returns how much longer the response is fresh in a private cache
// (RFC 9111, section 4.2), or fallback if its headers do not say. A header that
// cannot be read means that it is stale already.
func (r Response) Lifetime(fallback time.Duration) time.Duration {
	if _, noCache := r.directive("no-cache"); noCache || !r.Storable() {
		return 0
	}
	age := seconds(r.Header.Get("Age"))
	if maxAge, ok := r.directive("max-age"); ok {
		return max(seconds(maxAge)-age, 0)
	}
	if r.Header.Get("Expires") == "" {
		return fallback
	}
	expires, err := http.ParseTime(r.Header.Get("Expires"))
	if err != nil {
		return 0
	}
	date, err := http.ParseTime(r.Header.Get("Date"))
	if err != nil {
		date = time.Now()
	}
	return max(expires.Sub(date), age) - age
}

// directive returns the argument of the first Cache-Control directive of that name.
func (r Response) directive(name string) (argument string, ok bool) {
	for _, line := range r.Header.Values("Cache-Control") {
		for item := range strings.SplitSeq(line, ",") {
			key, argument, _ := strings.Cut(item, "=")
			if strings.EqualFold(strings.TrimSpace(key), name) {
				return strings.Trim(argument, "\" \t"), true
			}
		}
	}
	return "", false
}

// seconds reads a count of seconds. ParseUint gives zero for junk and its
// largest value on overflow, and both are what RFC 9111 asks for (sections 4.2.1
// and 1.2.2).
func seconds(text string) time.Duration {
	n, _ := strconv.ParseUint(text, 10, 31)
	return time.Duration(n) * time.Second
}
