// Package storage defines what an authorization server keeps, and the contract
// of a store that keeps it. The packages below this one are stores, except
// storagetest, which checks any store against the contract.
//
// A [Store] is four small interfaces. To replace one, embed them in a struct:
//
//	store := struct {
//		storage.ClientStore
//		storage.CodeStore
//		storage.GrantStore
//		storage.MarkStore
//	}{myClients, base, base, base}
//
// A [Directory] is apart from those, and is needed only for SCIM.
//
// # The contract
//
// These rules hold for every method, beside those in its own comment.
//
//   - A call succeeds; or returns [ErrNotFound], [ErrConflict] or [ErrNameTaken], only where the
//     method names them; or fails with any other error, which is an outage. An outage must never
//     match one of those three: that would sign people out.
//   - A write that returns nil is durable, and every later get sees it, on every replica. A write
//     that ends in an outage may or may not have happened.
//   - Each call is atomic, is safe for concurrent use, and ends when its context does. A call whose
//     context has already ended is an outage.
//   - Strings are compared byte for byte. Records of different issuers never meet.
//   - Times are kept to the millisecond, and the zero time means never.
//   - The caller checks expiry. A store may remove a record at any time after it
//     has expired, and treats it like any other record until then.
//   - A store keeps no slice that it was given, and returns none that it keeps.
//     Nil and empty slices are the same.
//
// No interface here will gain a method.
package storage

import "errors"

// The two errors of a [Store] that are not outages. They may be wrapped.
var (
	ErrNotFound = errors.New("storage: no such record")
	ErrConflict = errors.New("storage: conflict with the stored record")
)

// Sizes that a store must accept. It is never handed more.
const (
	// MaxDataSize is the most bytes in a record's Data.
	MaxDataSize = 64 << 10
	// MaxIssuerSize is the most bytes in [Key.Issuer].
	MaxIssuerSize = 255
	// MaxClientIDSize is the most bytes in the ID of a [Client].
	MaxClientIDSize = 255
	// MaxHexSize is the most characters in any other ID, an index or a receipt.
	MaxHexSize = 64
)

// A Key names a record among those of its type.
type Key struct {
	// Issuer is the URL of the server that owns the record or, for a cutoff that
	// belongs to an MCP server under any issuer, a URN.
	Issuer string
	// ID is printable ASCII for a client. For all else it is lowercase hex from
	// an unkeyed hash, which neither collation nor key rotation can disturb.
	ID string
}

// A Store keeps everything that an authorization server must remember.
type Store interface {
	ClientStore
	CodeStore
	GrantStore
	MarkStore
}
