package guard

import (
	"io"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/mcpcall"
)

// An inspectedBody stands in for a request's body once the guard has read it. Its fields are for
// the decision, which comes before any Read.
type inspectedBody struct {
	text []byte
	// calls is nil unless the body has been parsed without a fault.
	calls []mcpcall.Parsed
	// checkedFor is the caller for whom the calls have passed their checks.
	checkedFor *admit.Principal
	// withheld, if set, is what every Read returns.
	withheld error
}

// Read lets go of the body with its last byte, or a listener would hold it, outside any budget, for
// as long as it listens.
func (b *inspectedBody) Read(p []byte) (int, error) {
	if b.withheld != nil {
		return 0, b.withheld
	}
	if len(b.text) == 0 {
		return 0, io.EOF
	}
	n := copy(p, b.text)
	b.checkedFor = nil // what is left is another body
	if b.text = b.text[n:]; len(b.text) == 0 {
		*b = inspectedBody{}
	}
	return n, nil
}

func (b *inspectedBody) Close() error { return nil }
