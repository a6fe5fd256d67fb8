package compat

import (
	"context"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// A write is one call that changed a store. Played in order, the writes give what any host's own
// store would hold: sealed records, under the keys and indexes that the library chose.
type write struct {
	Method     string
	Client     storage.Client       `json:",omitzero"`
	Code       storage.Code         `json:",omitzero"`
	Grant      storage.Grant        `json:",omitzero"`
	Indexes    []string             `json:",omitzero"`
	Key        storage.Key          `json:",omitzero"`
	Receipt    string               `json:",omitzero"`
	Value      int64                `json:",omitzero"`
	ExpiresAt  time.Time            `json:",omitzero"`
	Collection storage.Collection   `json:",omitzero"`
	Entry      storage.Entry        `json:",omitzero"`
	Members    storage.MemberChange `json:",omitzero"`
}

type journal struct {
	*memory.Store
	writes []write
}

func openRecords(t *testing.T, file string) (fullStore, func(string)) {
	j := &journal{Store: memory.New()}
	if file != "" {
		for _, w := range readJSON[[]write](t, file) {
			expect.NoError(t, j.apply(t.Context(), w))
		}
		return j.Store, nil
	}
	return j, func(file string) { writeJSON(t, file, j.writes) }
}

func (j *journal) apply(ctx context.Context, w write) error {
	j.writes = append(j.writes, w)
	switch s := j.Store; w.Method {
	case "AddClient":
		return s.AddClient(ctx, w.Client)
	case "CreateCode":
		return s.CreateCode(ctx, w.Code)
	case "ConsumeCode":
		return s.ConsumeCode(ctx, w.Key, w.Receipt)
	case "CreateGrant":
		return s.CreateGrant(ctx, w.Grant, w.Indexes)
	case "SwapGrant":
		return s.SwapGrant(ctx, w.Grant)
	case "SetMark":
		return s.SetMark(ctx, w.Key, w.Value, w.ExpiresAt)
	case "RaiseMark":
		return s.RaiseMark(ctx, w.Key, w.Value)
	case "PutEntry":
		return s.PutEntry(ctx, w.Collection, w.Entry, w.Members)
	}
	panic("unknown method " + w.Method)
}

func (j *journal) AddClient(ctx context.Context, c storage.Client) error {
	return j.apply(ctx, write{Method: "AddClient", Client: c})
}

func (j *journal) CreateCode(ctx context.Context, c storage.Code) error {
	return j.apply(ctx, write{Method: "CreateCode", Code: c})
}

func (j *journal) ConsumeCode(ctx context.Context, key storage.Key, receipt string) error {
	return j.apply(ctx, write{Method: "ConsumeCode", Key: key, Receipt: receipt})
}

func (j *journal) CreateGrant(ctx context.Context, g storage.Grant, indexes []string) error {
	return j.apply(ctx, write{Method: "CreateGrant", Grant: g, Indexes: indexes})
}

func (j *journal) SwapGrant(ctx context.Context, g storage.Grant) error {
	return j.apply(ctx, write{Method: "SwapGrant", Grant: g})
}

func (j *journal) SetMark(ctx context.Context, key storage.Key, value int64, expiresAt time.Time) error {
	return j.apply(ctx, write{Method: "SetMark", Key: key, Value: value, ExpiresAt: expiresAt})
}

func (j *journal) RaiseMark(ctx context.Context, key storage.Key, floor int64) error {
	return j.apply(ctx, write{Method: "RaiseMark", Key: key, Value: floor})
}

func (j *journal) PutEntry(ctx context.Context, in storage.Collection, e storage.Entry, members storage.MemberChange) error {
	return j.apply(ctx, write{Method: "PutEntry", Collection: in, Entry: e, Members: members})
}
