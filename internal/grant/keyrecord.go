package grant

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/digest"
	"github.com/gooauthmcp/go-oauthmcp/internal/seal"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// KeyRecordID is the ID of an issuer's key record. It is kept among the grants, under no
// index, and is longer than any grant's ID.
var KeyRecordID = digest.Of("key record") + "00"

// A keyRecord lists the keys that an issuer's live grants were written under. It is plain JSON,
// because a replica with the wrong keys must be able to read it. Times are in Unix milliseconds.
type keyRecord struct {
	// Since is when it was begun. Older grants may have keys that it does not list.
	Since int64 `json:"since"`
	// Keys are in the order of their first use.
	Keys []recordedKey `json:"keys"`

	version int64
}

type recordedKey struct {
	ID    seal.KeyID `json:"id"`
	State keyState   `json:"state"`
	// Until is when the last grant under the key expires, or a little earlier.
	Until int64 `json:"until"`
}

type keyState string

const (
	// keyCurrent seals new grants.
	keyCurrent keyState = "current"
	// keyReplaced has been followed by another key in a rotation, and still opens.
	keyReplaced keyState = "replaced"
	// keyDropped has been dropped at the end of a rotation, or revoked.
	keyDropped keyState = "dropped"
)

// state is empty for a key that is not listed.
func (r keyRecord) state(id seal.KeyID) keyState {
	if i := r.index(id); i >= 0 {
		return r.Keys[i].State
	}
	return ""
}

func (r keyRecord) index(id seal.KeyID) int {
	return slices.IndexFunc(r.Keys, func(k recordedKey) bool { return k.ID == id })
}

func (r keyRecord) current() (ids []seal.KeyID) {
	for _, k := range r.Keys {
		if k.State == keyCurrent {
			ids = append(ids, k.ID)
		}
	}
	return ids
}

// sharedBy reports whether ring has one of the keys in use.
func (r keyRecord) sharedBy(ring *seal.Ring) bool {
	return slices.ContainsFunc(r.Keys, func(k recordedKey) bool { return k.State != keyDropped && ring.Has(k.ID) })
}

// at returns the record without the keys whose grants have all expired, and with the revoked ones dropped.
func (r keyRecord) at(now int64, revoked []seal.KeyID) keyRecord {
	r.Keys = slices.DeleteFunc(slices.Clone(r.Keys), func(k recordedKey) bool { return k.Until <= now })
	for i, k := range r.Keys {
		if slices.Contains(revoked, k.ID) {
			r.Keys[i].State = keyDropped
		}
	}
	return r
}

// usedBy returns the record once ring has sealed a grant that lasts for life. A key's Until is
// moved only when it is 1% of life behind, so that nearly every grant leaves the record as it is.
func (r keyRecord) usedBy(ring *seal.Ring, now, life int64) keyRecord {
	r.Keys = slices.Clone(r.Keys)
	i := r.index(ring.Current())
	if i < 0 {
		i, r.Keys = len(r.Keys), append(r.Keys, recordedKey{ID: ring.Current()})
	}
	own := &r.Keys[i]
	if own.Until < now+life-life/100 {
		own.Until = now + life
	}
	if own.State != keyReplaced {
		own.State = keyCurrent
	}
	for j, earlier := range r.Keys[:i] {
		switch held := ring.Has(earlier.ID); {
		case held && earlier.State == keyCurrent:
			r.Keys[j].State = keyReplaced
		case !held && earlier.State == keyReplaced:
			r.Keys[j].State = keyDropped
		}
	}
	// Once a rotation is called off and its key has gone, the key before it is current again.
	if len(r.current()) == 0 {
		own.State = keyCurrent
	}
	return r
}

// readKeyRecord returns the zero record if there is none.
func (m *Manager) readKeyRecord(ctx context.Context) (r keyRecord, err error) {
	row, err := m.Store.GetGrant(ctx, m.key(KeyRecordID))
	if errors.Is(err, storage.ErrNotFound) {
		return r, nil
	}
	if err == nil {
		err = json.Unmarshal(row.Data, &r)
	}
	if err != nil {
		return keyRecord{}, fmt.Errorf("reading the key record: %w", err)
	}
	r.version = row.Version
	return r, nil
}

// writeKeyRecord stores r as its next version. It reports false if another writer came first.
func (m *Manager) writeKeyRecord(ctx context.Context, r keyRecord) (written bool, err error) {
	row := storage.Grant{Key: m.key(KeyRecordID), Version: r.version + 1}
	var until int64
	for _, k := range r.Keys {
		until = max(until, k.Until)
	}
	row.ExpiresAt = time.UnixMilli(until)
	row.Data, err = json.Marshal(r)
	if err != nil {
		return false, err
	}
	if r.version == 0 {
		err = m.Store.CreateGrant(ctx, row, nil)
	} else {
		err = m.Store.SwapGrant(ctx, row)
	}
	if err != nil && !errors.Is(err, storage.ErrConflict) && !errors.Is(err, storage.ErrNotFound) {
		return false, fmt.Errorf("writing the key record: %w", err)
	}
	return err == nil, nil
}
