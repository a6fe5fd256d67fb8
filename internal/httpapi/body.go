package httpapi

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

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

	mu   sync.Mutex
	used int64
	// bySender has the part of used that each sender holds.
	bySender map[string]int64
}

// ReadBody reads at most limit bytes of a request whose sender is not known.
func (b *BodyBudget) ReadBody(r *http.Request, limit int64) ([]byte, error) {
	return b.ReadBodyFrom("", r, limit)
}

// ReadBodyFrom is [BodyBudget.ReadBody] for a known sender. Once half of the budget is in use, all
// of a sender's bodies together may hold only limit bytes, so that no one sender can fill it.
func (b *BodyBudget) ReadBodyFrom(sender string, r *http.Request, limit int64) ([]byte, error) {
	if r.Body == nil {
		return nil, nil
	}
	if r.ContentLength > limit {
		return nil, bodyTooLarge(limit)
	}
	reader := &budgetedReader{body: http.MaxBytesReader(nil, r.Body, limit), budget: b, sender: sender, limit: limit}
	defer func() { _ = reader.charge(-reader.charged()) }()
	body, err := io.ReadAll(reader)
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, bodyTooLarge(over.Limit) // which may be a lower one of the host's
	}
	switch {
	case errors.Is(err, errOverBudget):
		return nil, b.Refusal.Withf("The limit on large bodies that are being read at once is %s.", byteSize(b.Size))
	case errors.Is(err, errOverShare):
		return nil, b.Refusal.Withf("While it is busy, the limit on one caller's bodies that are being read at once is %s.", byteSize(limit))
	case err != nil:
		return nil, catalog.MalformedRequest.Withf("Its body could not be read to the end.")
	}
	return body, nil
}

var (
	errOverBudget = errors.New("over the budget for bodies")
	errOverShare  = errors.New("over one sender's share of the budget for bodies")
)

type budgetedReader struct {
	body        io.Reader
	budget      *BodyBudget
	sender      string
	limit, read int64
}

func (r *budgetedReader) charged() int64 { return max(r.read-freeBytes, 0) }

func (r *budgetedReader) Read(p []byte) (int, error) {
	n, err := r.body.Read(p)
	before := r.charged()
	r.read += int64(n)
	if over := r.charge(r.charged() - before); over != nil {
		return n, over
	}
	return n, err
}

// charge counts n more bytes, or gives back -n, whether or not that leaves the sender within bounds.
func (r *budgetedReader) charge(n int64) error {
	if n == 0 {
		return nil
	}
	b := r.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.bySender == nil {
		b.bySender = map[string]int64{}
	}
	b.used += n
	b.bySender[r.sender] += n
	switch held := b.bySender[r.sender]; {
	case held == 0:
		delete(b.bySender, r.sender)
	case b.used > b.Size:
		return errOverBudget
	case r.sender != "" && held > r.limit && b.used > b.Size/2:
		return errOverShare
	}
	return nil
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
