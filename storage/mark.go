package storage

import (
	"context"
	"time"
)

// A MarkStore keeps marks: numbers by key, each from 1 to 2^53-1. A mark has one
// of two uses, and no key has both:
//
//   - Set once, it records that a single-use value has been used, such as a JWT's jti, so that it
//     cannot be replayed (RFC 7523, section 3).
//   - Only ever raised, it is a revocation cutoff: it says when the access of a
//     subject, a client or a tenant was last revoked.
type MarkStore interface {
	// SetMark stores value until expiresAt if the key is free: of all calls for
	// one key, exactly one succeeds. The others get ErrConflict.
	SetMark(ctx context.Context, key Key, value int64, expiresAt time.Time) error
	// RaiseMark sets the mark to the greater of floor and its value plus one; a
	// missing mark counts as 0. A raised mark never expires.
	RaiseMark(ctx context.Context, key Key, floor int64) error
	// GetMarks returns the value for each of up to 16 IDs, in order, with 0 for a
	// missing mark. The values need not be read at one instant.
	GetMarks(ctx context.Context, issuer string, ids []string) ([]int64, error)
}
