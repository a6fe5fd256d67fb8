package seal

import (
	"encoding/hex"
	"errors"
)

// Has reports whether the ring holds the key.
func (r *Ring) Has(id KeyID) bool { return r.find(id) != nil }

// KeyOf returns the key that sealed data names, without opening it.
func KeyOf(sealed []byte) (id KeyID, ok bool) {
	if len(sealed) < Overhead {
		return id, false
	}
	return KeyID(sealed[1:]), true
}

// String returns the fingerprint in hex, as the log shows it.
func (id KeyID) String() string { return hex.EncodeToString(id[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (id KeyID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reverses [KeyID.String].
func (id *KeyID) UnmarshalText(text []byte) error {
	b, err := hex.DecodeString(string(text))
	if err != nil || len(b) != len(id) {
		return errors.New("a key's fingerprint is 8 hex digits")
	}
	*id = KeyID(b)
	return nil
}
