package storagetest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// A storeProbe makes sample records and checks what a store holds.
type storeProbe struct {
	*probe
	storage.Store
}

func (p storeProbe) key(n int) storage.Key { return storage.Key{Issuer: p.issuer, ID: hexID(n)} }

// client returns a client whose every field depends on n.
func (p storeProbe) client(key storage.Key, n int) storage.Client {
	return storage.Client{
		Key:            key,
		Name:           fmt.Sprint("Client ", n),
		SelfRegistered: n%2 == 0,
		RedirectURIs:   []string{fmt.Sprint("https://z.example/", n), "http://127.0.0.1/callback"},
		GrantTypes:     []string{"refresh_token", "authorization_code", fmt.Sprint("urn:example:", n)},
		Scopes:         []string{"write", "read", fmt.Sprint("scope", n)},
		SecretHashes:   []string{longestHex(n + 1), longestHex(n)},
		JWKS:           fmt.Sprintf(`{"keys": [{"kty":"EC",  "kid":"%d"}]}`, n),
		JWKSURI:        fmt.Sprint("https://z.example/keys/", n),
		ExpiresAt:      p.future,
	}
}

func (p storeProbe) code(key storage.Key, n int) storage.Code {
	return storage.Code{Key: key, ExpiresAt: p.future, Data: binary(n)}
}

func (p storeProbe) grant(key storage.Key, n int) storage.Grant {
	return storage.Grant{Key: key, Version: 1, ExpiresAt: p.future, Data: binary(n)}
}

// successor returns a grant that may be swapped for g.
func successor(g storage.Grant, n int) storage.Grant {
	g.Version++
	g.Data = binary(n)
	return g
}

func (p storeProbe) hasClient(want storage.Client) {
	p.Helper()
	got, err := p.GetClient(p.ctx, want.Key)
	p.noError(fmt.Sprintf("GetClient(%q)", want.Key), err)
	same(p.probe, "GetClient", got, want)
}

func (p storeProbe) hasCode(want storage.Code) {
	p.Helper()
	got, err := p.GetCode(p.ctx, want.Key)
	p.noError(fmt.Sprintf("GetCode(%q)", want.Key), err)
	same(p.probe, "GetCode", got, want)
}

func (p storeProbe) hasGrant(want storage.Grant) {
	p.Helper()
	got, err := p.GetGrant(p.ctx, want.Key)
	p.noError(fmt.Sprintf("GetGrant(%q)", want.Key), err)
	same(p.probe, "GetGrant", got, want)
}

func (p storeProbe) hasMark(key storage.Key, want int64) {
	p.Helper()
	got, err := p.GetMarks(p.ctx, key.Issuer, []string{key.ID})
	p.noError("GetMarks", err)
	same(p.probe, fmt.Sprintf("GetMarks(%q)", key), got, []int64{want})
}

func (p storeProbe) lacksClient(key storage.Key) {
	p.Helper()
	_, err := p.GetClient(p.ctx, key)
	p.errorIs(fmt.Sprintf("GetClient(%q)", key), err, storage.ErrNotFound)
}

func (p storeProbe) lacksCode(key storage.Key) {
	p.Helper()
	_, err := p.GetCode(p.ctx, key)
	p.errorIs(fmt.Sprintf("GetCode(%q)", key), err, storage.ErrNotFound)
}

func (p storeProbe) lacksGrant(key storage.Key) {
	p.Helper()
	_, err := p.GetGrant(p.ctx, key)
	p.errorIs(fmt.Sprintf("GetGrant(%q)", key), err, storage.ErrNotFound)
}

// createGrants creates count grants with the index.
func (p storeProbe) createGrants(count int, index string) []storage.Grant {
	p.Helper()
	grants := make([]storage.Grant, count)
	for i := range grants {
		grants[i] = p.grant(p.key(i), i)
		p.noError("CreateGrant", p.CreateGrant(p.ctx, grants[i], []string{index}))
	}
	return grants
}

// list reads a list to its end, and calls afterPage, unless nil, on each page.
func (p storeProbe) list(q storage.GrantQuery, afterPage func([]storage.Grant)) []storage.Grant {
	p.Helper()
	const maxPages = 5000
	var all []storage.Grant
	for range maxPages {
		page, err := p.ListGrants(p.ctx, q)
		p.noError("ListGrants", err)
		if len(page.Grants) > q.Limit {
			p.failf("ListGrants returned %d grants with a Limit of %d", len(page.Grants), q.Limit)
		}
		all = append(all, page.Grants...)
		if afterPage != nil {
			afterPage(page.Grants)
		}
		if page.Next == "" {
			return all
		}
		q.Cursor = page.Next
	}
	p.failf("ListGrants still had a Next after %d pages", maxPages)
	return nil
}

func (p storeProbe) hasList(issuer, index string, want ...storage.Grant) {
	p.Helper()
	p.sameGrants(p.list(storage.GrantQuery{Issuer: issuer, Index: index, Limit: maxPage}, nil), want)
}

func (p storeProbe) sameGrants(got, want []storage.Grant) {
	p.Helper()
	byID := func(a, b storage.Grant) int { return strings.Compare(a.Key.ID, b.Key.ID) }
	same(p.probe, "ListGrants", slices.SortedFunc(slices.Values(got), byID), slices.SortedFunc(slices.Values(want), byID))
}
