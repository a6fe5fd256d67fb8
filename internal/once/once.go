// Package once makes the writes that only one caller may win. A write can land
// and still report an error, so each stores a random attempt ID, and after any
// failure reads it back to see whose it was.
package once

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// A Receipt is an attempt to consume a code: its time in Unix milliseconds, then
// eight random bytes, in hex.
type Receipt string

// NewReceipt returns a receipt for an attempt that is made now.
func NewReceipt() Receipt {
	var b [16]byte
	binary.BigEndian.PutUint64(b[:], uint64(time.Now().UnixMilli()))
	rand.Read(b[8:])
	return Receipt(hex.EncodeToString(b[:]))
}

// Time returns when the attempt was made, or the zero time for a damaged receipt.
func (r Receipt) Time() time.Time {
	b, err := hex.DecodeString(string(r))
	if err != nil || len(b) != 16 {
		return time.Time{}
	}
	return time.UnixMilli(int64(binary.BigEndian.Uint64(b)))
}

// Consume tries to consume a code, and returns the receipt of whoever has.
// A code that is gone is storage.ErrNotFound.
func Consume(ctx context.Context, codes storage.CodeStore, key storage.Key, mine Receipt) (winner Receipt, err error) {
	err = codes.ConsumeCode(ctx, key, string(mine))
	if err == nil {
		return mine, nil
	}
	code, readErr := codes.GetCode(ctx, key)
	switch {
	case readErr != nil:
		return "", fmt.Errorf("reading a code back: %w", readErr)
	case code.Receipt == "":
		return "", fmt.Errorf("consuming a code: %v", err) //nolint:errorlint // the code is there, so this must not match ErrNotFound
	}
	return Receipt(code.Receipt), nil
}

// ErrSpent is the answer of [Spend] to all callers but one.
var ErrSpent = errors.New("already used")

// Spend claims key until expiresAt.
func Spend(ctx context.Context, marks storage.MarkStore, key storage.Key, expiresAt time.Time) error {
	mine := NewAttempt()
	winner, err := Claim(ctx, marks, key, mine, expiresAt)
	if err == nil && winner != mine {
		return ErrSpent
	}
	return err
}

// NewAttempt returns a random attempt ID that fits in a mark.
func NewAttempt() int64 {
	var b [8]byte
	rand.Read(b[:])
	return int64(binary.BigEndian.Uint64(b[:])>>12) + 1
}

// Claim tries to set a mark to an attempt ID, and returns the ID of whoever has.
func Claim(ctx context.Context, marks storage.MarkStore, key storage.Key, mine int64, expiresAt time.Time) (winner int64, err error) {
	err = marks.SetMark(ctx, key, mine, expiresAt)
	if err == nil {
		return mine, nil
	}
	values, readErr := marks.GetMarks(ctx, key.Issuer, []string{key.ID})
	switch {
	case readErr != nil:
		return 0, fmt.Errorf("reading a mark back: %w", readErr)
	case len(values) != 1 || values[0] == 0:
		return 0, fmt.Errorf("setting a mark: %w", err)
	}
	return values[0], nil
}
