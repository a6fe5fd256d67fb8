// Package bounded reads another server's response without letting that server
// choose how much memory it takes.
package bounded

import (
	"errors"
	"fmt"
	"io"
)

// ErrTooLarge reports a body that is past the caller's limit.
var ErrTooLarge = errors.New("the response is too large")

// ReadAll reads r to its end. If r has more than maxBytes, it stops and returns
// [ErrTooLarge], so that the start of a document is never taken for the whole.
func ReadAll(r io.Reader, maxBytes int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading the body: %w", err)
	}
	if int64(len(data)) > maxBytes {
		return nil, ErrTooLarge
	}
	return data, nil
}
