package storagetest

import (
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

const (
	slicesRule  = "a store keeps no slice that it was given, and returns none that it keeps"
	outageRule  = "a call that cannot be made, as when its context has ended, is an outage, and must never match ErrNotFound or ErrConflict"
	largestRule = "records of the greatest size are kept whole"
)

var valueRules = []rule[storeProbe]{
	{"Values/Times", "times are kept to the millisecond", valueTimes},
	{"Values/Expired", "an expired record is either gone or like any other", valueExpired},
	{"Values/Largest", largestRule, valueLargest},
	{"Values/Empty", "nil and empty slices are the same", valueEmpty},
	{"Values/Slices", slicesRule, valueSlices},
	{"Outage", outageRule, storeOutage},
}

func valueTimes(p storeProbe) {
	for i, at := range []time.Time{
		p.future,
		p.future.Add(876 * time.Millisecond).In(time.FixedZone("", -(9*60+30)*60)),
		// Too late for 32 bits of seconds, and for 64 bits of nanoseconds.
		time.Date(2300, 1, 2, 3, 4, 5, 1e6, time.UTC),
	} {
		client, code, g := p.client(p.key(i), i), p.code(p.key(i), i), p.grant(p.key(i), i)
		client.ExpiresAt, code.ExpiresAt, g.ExpiresAt = at, at, at
		p.storeAll(client, code, g, nil)
		p.hasAll(client, code, g)
		g = successor(g, i)
		g.ExpiresAt = at.Add(time.Millisecond)
		p.noError("SwapGrant", p.SwapGrant(p.ctx, g))
		p.hasGrant(g)
	}
}

func valueExpired(p storeProbe) {
	past, key := p.future.Add(-24*time.Hour), p.key(0)
	client, code, g := p.client(key, 0), p.code(key, 0), p.grant(key, 0)
	client.ExpiresAt, code.ExpiresAt, g.ExpiresAt = past, past, past
	live := p.grant(p.key(1), 1)
	p.noError("CreateGrant", p.CreateGrant(p.ctx, live, []string{hexID(0)}))
	p.storeAll(client, code, g, []string{hexID(0)})
	p.noError("SetMark", p.SetMark(p.ctx, key, 1, past))

	if got, err := p.GetCode(p.ctx, key); !errors.Is(err, storage.ErrNotFound) {
		p.noError("GetCode", err)
		same(p.probe, "GetCode", got, code)
	}
	// What a write says of an expired record must hold afterwards.
	client.ExpiresAt = p.future
	p.noError("AddClient", p.AddClient(p.ctx, client))
	p.hasClient(client)
	if err := p.SetMark(p.ctx, key, 2, p.future); !errors.Is(err, storage.ErrConflict) {
		p.noError("SetMark", err)
		p.hasMark(key, 2)
	}
	g = successor(p.grant(key, 0), 2)
	if err := p.SwapGrant(p.ctx, g); errors.Is(err, storage.ErrNotFound) {
		p.lacksGrant(key)
		p.hasList(p.issuer, hexID(0), live)
	} else {
		p.noError("SwapGrant of an expired grant", err)
		p.hasGrant(g)
		p.hasList(p.issuer, hexID(0), live, g)
	}

	live = successor(live, 3)
	live.ExpiresAt = past
	p.noError("SwapGrant to a time that has passed", p.SwapGrant(p.ctx, live))
	if got, err := p.GetGrant(p.ctx, live.Key); !errors.Is(err, storage.ErrNotFound) {
		p.noError("GetGrant", err)
		same(p.probe, "GetGrant", got, live)
	}
}

func valueLargest(p storeProbe) {
	noise := rand.NewChaCha8([32]byte{})
	data := func() []byte {
		b := make([]byte, storage.MaxDataSize)
		_, _ = noise.Read(b) // never fails
		return b
	}
	client, code, g := p.client(p.key(0), 0), p.code(p.key(0), 0), p.grant(p.key(0), 0)
	client.Name = strings.Repeat("é", 1000)
	client.RedirectURIs = append(hexList(50, hexID), "https://a.example/"+strings.Repeat("x", 4000))
	client.JWKS = `{"keys":[],"x":"` + strings.Repeat("x", 16<<10) + `"}`
	code.Data, g.Data = data(), data()
	indexes := hexList(maxIndexes, longestHex)
	p.storeAll(client, code, g, indexes)
	p.hasAll(client, code, g)

	code.Receipt = longestHex(1)
	p.noError("ConsumeCode", p.ConsumeCode(p.ctx, code.Key, code.Receipt))
	g.Version, g.Data = 2, data()
	p.noError("SwapGrant", p.SwapGrant(p.ctx, g))
	p.hasAll(client, code, g)
	for _, index := range indexes {
		p.hasList(p.issuer, index, g)
	}
	p.hasList(p.issuer, longestHex(maxIndexes))
}

func valueEmpty(p storeProbe) {
	for i, empty := range []struct {
		list []string
		data []byte
	}{{nil, nil}, {[]string{}, []byte{}}} {
		client := storage.Client{Key: p.key(i), RedirectURIs: empty.list, GrantTypes: empty.list, Scopes: empty.list, SecretHashes: empty.list}
		code, g := p.code(p.key(i), i), p.grant(p.key(i), i)
		code.Data, g.Data = empty.data, empty.data
		p.storeAll(client, code, g, empty.list)
		g.Version++
		p.noError("SwapGrant", p.SwapGrant(p.ctx, g))
		p.hasAll(client, code, g)
	}
}

func valueSlices(p storeProbe) {
	key := p.key(0)
	spoil := func(c storage.Client, data ...[]byte) {
		for _, list := range [][]string{c.RedirectURIs, c.GrantTypes, c.Scopes, c.SecretHashes} {
			clear(list)
		}
		for _, b := range data {
			clear(b)
		}
	}
	client, code, g, indexes := p.client(key, 0), p.code(key, 0), p.grant(key, 0), []string{hexID(0)}
	p.storeAll(client, code, g, indexes)
	spoil(client, code.Data, g.Data)
	indexes[0] = hexID(1)
	p.hasAll(p.client(key, 0), p.code(key, 0), p.grant(key, 0))

	client, clientErr := p.GetClient(p.ctx, key)
	code, codeErr := p.GetCode(p.ctx, key)
	g, grantErr := p.GetGrant(p.ctx, key)
	p.noError("a get", errors.Join(clientErr, codeErr, grantErr))
	spoil(client, code.Data, g.Data)
	for _, listed := range p.list(storage.GrantQuery{Issuer: p.issuer, Index: hexID(0), Limit: 1}, nil) {
		clear(listed.Data)
	}
	p.hasAll(p.client(key, 0), p.code(key, 0), p.grant(key, 0))

	client, g = p.client(key, 1), successor(g, 1)
	p.noError("PutClient", p.PutClient(p.ctx, client))
	p.noError("SwapGrant", p.SwapGrant(p.ctx, g))
	spoil(client, g.Data)
	p.hasClient(p.client(key, 1))
	p.hasList(p.issuer, hexID(0), successor(p.grant(key, 0), 1))

	// A store that kept the indexes it was given now cleans up the wrong one.
	p.noError("DeleteGrant", p.DeleteGrant(p.ctx, key))
	p.noError("CreateGrant", p.CreateGrant(p.ctx, p.grant(key, 2), nil))
	p.hasList(p.issuer, hexID(0))
}

func storeOutage(p storeProbe) {
	stored, missing := p.key(0), p.key(1)
	p.storeAll(p.client(stored, 0), p.code(stored, 0), p.grant(stored, 0), []string{stored.ID})
	p.noError("SetMark", p.SetMark(p.ctx, stored, 1, p.future))
	for _, ctx := range p.doneContexts() {
		for _, key := range []storage.Key{stored, missing} {
			_, err := p.GetClient(ctx, key)
			p.outageError("GetClient", err)
			_, err = p.GetCode(ctx, key)
			p.outageError("GetCode", err)
			_, err = p.GetGrant(ctx, key)
			p.outageError("GetGrant", err)
			_, err = p.ListGrants(ctx, storage.GrantQuery{Issuer: p.issuer, Index: key.ID, Limit: 1})
			p.outageError("ListGrants", err)
			_, err = p.GetMarks(ctx, p.issuer, []string{key.ID})
			p.outageError("GetMarks", err)

			p.outageError("AddClient", p.AddClient(ctx, p.client(key, 1)))
			p.outageError("PutClient", p.PutClient(ctx, p.client(key, 1)))
			p.outageError("DeleteClient", p.DeleteClient(ctx, key))
			p.outageError("ConsumeCode", p.ConsumeCode(ctx, key, hexID(1)))
			p.outageError("CreateCode", p.CreateCode(ctx, p.code(key, 1)))
			p.outageError("SwapGrant", p.SwapGrant(ctx, successor(p.grant(key, 0), 1)))
			p.outageError("CreateGrant", p.CreateGrant(ctx, p.grant(key, 1), nil))
			p.outageError("DeleteGrant", p.DeleteGrant(ctx, key))
			p.outageError("SetMark", p.SetMark(ctx, key, 2, p.future))
		}
		p.outageError("RaiseMark", p.RaiseMark(ctx, p.key(2), 1))
	}
	// The failed calls must have left no lock held and no connection broken.
	key := p.key(3)
	p.storeAll(p.client(key, 3), p.code(key, 3), p.grant(key, 3), nil)
	p.hasAll(p.client(key, 3), p.code(key, 3), p.grant(key, 3))
}

func (p storeProbe) storeAll(client storage.Client, code storage.Code, g storage.Grant, indexes []string) {
	p.Helper()
	p.noError("AddClient", p.AddClient(p.ctx, client))
	p.noError("CreateCode", p.CreateCode(p.ctx, code))
	p.noError("CreateGrant", p.CreateGrant(p.ctx, g, indexes))
}

func (p storeProbe) hasAll(client storage.Client, code storage.Code, g storage.Grant) {
	p.Helper()
	p.hasClient(client)
	p.hasCode(code)
	p.hasGrant(g)
}
