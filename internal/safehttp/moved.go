package safehttp

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/gooauthmcp/go-oauthmcp/internal/weborigin"
)

// GetMoved is [Client.Get] for a document that may have moved within its origin. Each request is
// checked and limited like the first, and all share one timeout.
func (c *Client) GetMoved(ctx context.Context, rawURL string, maxBytes int64) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	for redirects := 1; ; redirects++ {
		resp, err := c.Get(ctx, rawURL, maxBytes)
		status, ok := errors.AsType[*StatusError](err)
		if !ok || !status.isRedirect() {
			return resp, err
		}
		from, _ := url.Parse(rawURL) // it has just been fetched
		to, parseErr := from.Parse(status.location)
		if parseErr != nil || !weborigin.MayFollow(from, to, redirects) {
			return resp, err
		}
		rawURL = to.String()
	}
}

func (e *StatusError) isRedirect() bool {
	switch e.Code {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return e.location != ""
	}
	return false
}
