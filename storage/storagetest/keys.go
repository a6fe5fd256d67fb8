package storagetest

import (
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

var keyRules = []rule[storeProbe]{
	{"Keys/Issuers", "records of different issuers never meet", keyIssuers},
	{"Keys/Exact", "keys are compared byte for byte", keyExact},
	{"Keys/Longest", "issuers and IDs of the greatest size are kept whole", keyLongest},
	{"Keys/Types", "a key names a record only among those of its type", keyTypes},
}

func keyIssuers(p storeProbe) {
	keys := []storage.Key{
		p.key(0),
		{Issuer: strings.Replace(p.issuer, ".example", ".test", 1), ID: hexID(0)},
		// These two are one to a store that joins issuer and ID.
		{Issuer: p.issuer, ID: "abcd"},
		{Issuer: p.issuer + "ab", ID: "cd"},
	}
	p.keepsHexKeysApart(keys)
	for _, separator := range []string{":", "/", ".", "-", "_", "|"} {
		keys = append(keys,
			storage.Key{Issuer: p.issuer, ID: "a" + separator + "b"},
			storage.Key{Issuer: p.issuer + separator + "a", ID: "b"})
	}
	p.keepsClientsApart(keys)
}

func keyExact(p storeProbe) {
	var keys []storage.Key
	for _, issuer := range p.lookalikeIssuers() {
		keys = append(keys, storage.Key{Issuer: issuer, ID: hexID(0)})
	}
	for _, id := range lookalikeHex {
		keys = append(keys, storage.Key{Issuer: p.issuer, ID: id})
	}
	p.keepsHexKeysApart(keys)

	var printable []byte
	for c := byte(' '); c <= '~'; c++ {
		printable = append(printable, c)
	}
	for _, id := range []string{"app", "App", "app ", " app", "a_p", "a%", "a*", "{app}", "%61pp", string(printable)} {
		keys = append(keys, storage.Key{Issuer: p.issuer, ID: id})
	}
	p.keepsClientsApart(keys)
}

func keyLongest(p storeProbe) {
	var hexKeys, clientKeys []storage.Key
	for _, issuer := range p.longestIssuers() {
		for i, last := range []string{"a", "b"} {
			hexKeys = append(hexKeys, storage.Key{Issuer: issuer, ID: longestHex(i)})
			clientKeys = append(clientKeys, storage.Key{Issuer: issuer, ID: strings.Repeat("x", storage.MaxClientIDSize-1) + last})
		}
	}
	p.keepsHexKeysApart(hexKeys)
	p.keepsClientsApart(clientKeys)
}

func keyTypes(p storeProbe) {
	key := p.key(0)
	p.noError("PutClient", p.PutClient(p.ctx, p.client(key, 0)))
	p.lacksCode(key)
	p.noError("CreateCode", p.CreateCode(p.ctx, p.code(key, 1)))
	p.lacksGrant(key)
	p.noError("CreateGrant", p.CreateGrant(p.ctx, p.grant(key, 2), []string{key.ID}))
	p.hasMark(key, 0)
	p.noError("RaiseMark", p.RaiseMark(p.ctx, key, 3))
	p.hasClient(p.client(key, 0))
	p.noError("DeleteClient", p.DeleteClient(p.ctx, key))
	p.hasList(p.issuer, key.ID, p.grant(key, 2))
	p.noError("DeleteGrant", p.DeleteGrant(p.ctx, key))
	p.hasCode(p.code(key, 1))
	p.hasMark(key, 3)
}

// keepsClientsApart fills each key, and then takes the records through every
// method in turn. A method that confuses two keys spoils one that comes later.
func (p storeProbe) keepsClientsApart(keys []storage.Key) {
	for i, key := range keys {
		p.lacksClient(key)
		p.noError("AddClient", p.AddClient(p.ctx, p.client(key, i)))
	}
	for i, key := range keys {
		p.hasClient(p.client(key, i))
		p.noError("PutClient", p.PutClient(p.ctx, p.client(key, i+len(keys))))
		p.noError("DeleteClient", p.DeleteClient(p.ctx, key))
	}
}

// keepsHexKeysApart is keepsClientsApart for codes, grants, indexes and marks.
func (p storeProbe) keepsHexKeysApart(keys []storage.Key) {
	for i, key := range keys {
		p.lacksCode(key)
		p.noError("CreateCode", p.CreateCode(p.ctx, p.code(key, i)))
		p.lacksGrant(key)
		p.noError("CreateGrant", p.CreateGrant(p.ctx, p.grant(key, i), []string{key.ID}))
		p.hasMark(key, 0)
		p.noError("RaiseMark", p.RaiseMark(p.ctx, key, int64(i+1)))
		p.noError("SetMark", p.SetMark(p.ctx, setMarkKey(key), int64(i+1), p.future))
	}
	for i, key := range keys {
		p.hasCode(p.code(key, i))
		p.noError("ConsumeCode", p.ConsumeCode(p.ctx, key, hexID(i)))
		p.hasGrant(p.grant(key, i))
		p.hasList(key.Issuer, key.ID, p.grant(key, i))
		p.noError("SwapGrant", p.SwapGrant(p.ctx, successor(p.grant(key, i), -1)))
		p.noError("DeleteGrant", p.DeleteGrant(p.ctx, key))
		p.hasMark(key, int64(i+1))
		p.noError("RaiseMark", p.RaiseMark(p.ctx, key, 1))
		p.hasMark(setMarkKey(key), int64(i+1))
	}
}

// setMarkKey returns a key like its argument, since no mark is both set and raised.
func setMarkKey(key storage.Key) storage.Key {
	key.ID = "ff" + key.ID[max(0, len(key.ID)+2-storage.MaxHexSize):]
	return key
}
