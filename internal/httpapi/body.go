package httpapi

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
)

// freeBytes of each body are outside the budget. That is about what its connection costs anyway,
// and it lets every usual request through, such as a refresh, while others hold the budget.
const freeBytes = 16 << 10

// A BodyBudget bounds the memory of all the bodies that are being read through it. Only bytes
// that have arrived count, so a Content-Length alone takes nothing from anyone.
type BodyBudget struct {
	Size int64
	// Refusal is the answer to a body that does not fit.
	Refusal *catalog.Entry

	used atomic.Int64
}

// ReadBody reads at most limit bytes of a request.
func (b *BodyBudget) ReadBody(r *http.Request, limit int64) ([]byte, error) {
	if r.Body == nil {
		return nil, nil
	}
	if r.ContentLength > limit {
		return nil, bodyTooLarge(limit)
	}
	reader := &budgetedReader{body: http.MaxBytesReader(nil, r.Body, limit), budget: b}
	defer func() { b.used.Add(-reader.charged()) }()
	body, err := io.ReadAll(reader)
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, bodyTooLarge(over.Limit) // which may be a lower one of the host's
	}
	switch {
	case errors.Is(err, errOverBudget):
		return nil, b.Refusal.Withf("The limit on large bodies that are being read at once is %s.", byteSize(b.Size))
	case err != nil:
		return nil, catalog.MalformedRequest.Withf("Its body could not be read to the end.")
	}
	return body, nil
}

var errOverBudget = errors.New("over the budget for bodies")

type budgetedReader struct {
	body   io.Reader
	budget *BodyBudget
	read   int64
}

func (r *budgetedReader) charged() int64 { return max(r.read-freeBytes, 0) }

func (r *budgetedReader) Read(p []byte) (int, error) {
	n, err := r.body.Read(p)
	before := r.charged()
	r.read += int64(n)
	if r.charged() == before {
		return n, err
	}
	used := r.budget.used.Add(r.charged() - before)
	if used > r.budget.Size {
		return n, errOverBudget
	}
	return n, err
}

func bodyTooLarge(limit int64) error {
	return catalog.TooLarge.Withf("The limit on this body is %s.", byteSize(limit))
}

func byteSize(n int64) string {
	switch {
	case n%(1<<20) == 0:
		return fmt.Sprintf("%d MiB", n>>20)
	case n%(1<<10) == 0:
		return fmt.Sprintf("%d KiB", n>>10)
	}
	return fmt.Sprintf("%d bytes", n)
}
