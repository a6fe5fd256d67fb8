package storage

import (
	"context"
	"time"
)

// A Code stands for a secret that works once: an authorization code, the state of an upstream
// sign-in, or a step of the device flow.
type Code struct {
	Key Key
	// ExpiresAt is never zero.
	ExpiresAt time.Time
	// Receipt is empty until the code is consumed. Then it is the lowercase hex
	// that was given to ConsumeCode. A caller whose reply was lost reads it to learn
	// whether its own call was the one that succeeded.
	Receipt string
	// Data is encrypted, and means nothing to the store.
	Data []byte
}

// A CodeStore keeps single-use secrets (RFC 6749, section 4.1.2).
type CodeStore interface {
	// CreateCode stores c, whose Receipt is empty, or returns ErrConflict if its
	// key is taken.
	CreateCode(ctx context.Context, c Code) error
	// GetCode returns the code, consumed or not, or ErrNotFound.
	GetCode(ctx context.Context, key Key) (Code, error)
	// ConsumeCode sets the code's Receipt if it is empty, and changes nothing
	// else: of all calls for one code, exactly one succeeds. The others get
	// ErrConflict. A missing code is ErrNotFound.
	ConsumeCode(ctx context.Context, key Key, receipt string) error
}
