package oauthclient

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/bounded"
	"github.com/gooauthmcp/go-oauthmcp/internal/strictjson"
	"github.com/gooauthmcp/go-oauthmcp/internal/weborigin"
)

const maxDocument, maxErrorBody = 256 << 10, 4 << 10

// NewHTTPClient returns a copy of base, or of [http.DefaultClient] if that is nil, with
// timeout unless it has its own. The copy follows no redirect: a 307 would repeat a code
// or a secret to whoever it names.
func NewHTTPClient(base *http.Client, timeout time.Duration) *http.Client {
	hc := *cmp.Or(base, http.DefaultClient)
	hc.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	hc.Timeout = cmp.Or(hc.Timeout, timeout)
	return &hc
}

// WithToken returns a copy of hc that sends t with every request (RFC 6750, section 2.1).
func WithToken(hc *http.Client, t *oauth2.Token) *http.Client {
	authorized := *hc
	authorized.Transport = &oauth2.Transport{Source: oauth2.StaticTokenSource(t), Base: hc.Transport}
	return &authorized
}

// IsOutage reports whether an HTTP status says nothing about the request itself.
func IsOutage(status int) bool {
	return status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

// A StatusError is a response with an unwanted status.
type StatusError struct {
	URL    string
	Status int
	Header http.Header
	// Body is how the body begins. It may echo a secret, so Error leaves it out.
	Body []byte
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("%s answered with status %d", QuoteURL(e.URL), e.Status)
}

// Get fetches a JSON document of bounded size. A status other than 200 is a [*StatusError].
func Get(ctx context.Context, hc *http.Client, url string) ([]byte, http.Header, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return nil, nil, err
	}
	req.Header.Set("Accept", "application/json")
	resp, err := hc.Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		start, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody)) // the status says enough without it
		return nil, nil, &StatusError{url, resp.StatusCode, resp.Header, start}
	}
	body, err := bounded.ReadAll(resp.Body, maxDocument)
	if err != nil {
		return nil, nil, readError(url, err)
	}
	return strictjson.TrimBOM(body), resp.Header, nil
}

// GetPublic is [Get] for a document that takes no credentials, and may have moved within its origin.
func GetPublic(ctx context.Context, hc *http.Client, url string) ([]byte, error) {
	following := *hc
	following.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		if !weborigin.MayFollow(via[0].URL, next.URL, len(via)) {
			return http.ErrUseLastResponse
		}
		return nil
	}
	body, _, err := Get(ctx, &following, url)
	return body, err
}

// Post sends a JSON document. It returns the response's body whatever the status, since
// an OAuth error is in the body.
func Post(ctx context.Context, hc *http.Client, url string, document []byte) (status int, body []byte, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(document))
	if err != nil {
		return 0, nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	return do(hc, req)
}

// do is [Post] for any request.
func do(hc *http.Client, req *http.Request) (status int, body []byte, err error) {
	req.Header.Set("Accept", "application/json")
	resp, err := hc.Do(req)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	body, err = bounded.ReadAll(resp.Body, maxDocument)
	if errors.Is(err, bounded.ErrTooLarge) && resp.StatusCode >= 300 {
		return resp.StatusCode, nil, nil // an error page, whose status says more than its size
	}
	if err != nil {
		return 0, nil, readError(req.URL.String(), err)
	}
	return resp.StatusCode, strictjson.TrimBOM(body), nil
}

func readError(url string, err error) error {
	if errors.Is(err, bounded.ErrTooLarge) {
		return fmt.Errorf("the answer from %s is larger than %d KiB", QuoteURL(url), maxDocument>>10)
	}
	return fmt.Errorf("%s: %w", QuoteURL(url), err)
}
