package storagetest

import (
	"errors"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

var clientRules = []rule[storeProbe]{
	{"Clients/RoundTrip", "a client is returned as it was stored, with its lists in order", clientRoundTrip},
	{"Clients/Put", "PutClient replaces all of a client", clientPut},
	{"Clients/Add", "AddClient changes only a stored client's expiry, to the later of the two", clientAdd},
	{"Clients/AddRace", "AddClient is atomic: one client is kept whole, with the latest expiry", clientAddRace},
	{"Clients/PutRace", "PutClient is atomic: a reader sees one whole client, never a mix or none", clientPutRace},
	{"Clients/Delete", "DeleteClient removes that client alone, and a missing one is no error", clientDelete},
}

func clientRoundTrip(p storeProbe) {
	odd := p.client(p.key(2), 2)
	odd.Name = " Żółć 客户 🦫 'a' \"b\" \\ <c> %s $1 \t\n "
	odd.RedirectURIs = []string{"https://a.example/?x=1,2&y={3}", "https://a.example/a b", "NULL", `"\`}
	odd.Scopes = []string{"b", "", "a", "b"}
	for _, c := range []storage.Client{p.client(p.key(0), 0), p.client(p.key(1), 1), odd, {Key: p.key(3)}} {
		p.lacksClient(c.Key)
		p.noError("AddClient", p.AddClient(p.ctx, c))
		p.hasClient(c)
		c.Key.ID += "-put"
		p.noError("PutClient", p.PutClient(p.ctx, c))
		p.hasClient(c)
	}
}

func clientPut(p storeProbe) {
	key := p.key(0)
	sooner := p.client(key, 1)
	sooner.ExpiresAt = p.future.Add(-time.Hour)
	for _, c := range []storage.Client{p.client(key, 0), sooner, {Key: key}, p.client(key, 2)} {
		p.noError("PutClient", p.PutClient(p.ctx, c))
		p.hasClient(c)
	}
}

func clientAdd(p storeProbe) {
	var never time.Time
	later := p.future.Add(time.Millisecond)
	for i, tt := range []struct{ stored, added, want time.Time }{
		{p.future, later, later},
		{later, p.future, later},
		{p.future, p.future, p.future},
		{p.future, never, never},
		{never, p.future, never},
		{never, never, never},
	} {
		first, second := p.client(p.key(i), 0), p.client(p.key(i), 1)
		first.ExpiresAt, second.ExpiresAt = tt.stored, tt.added
		p.noError("AddClient", p.AddClient(p.ctx, first))
		p.noError("AddClient of a stored client", p.AddClient(p.ctx, second))
		first.ExpiresAt = tt.want
		p.hasClient(first)
	}
}

func clientAddRace(p storeProbe) {
	for round := range rounds {
		key := p.key(round)
		expiry := func(i int) time.Time {
			if i == racers-1 && round%2 == 1 {
				return time.Time{}
			}
			return p.future.Add(time.Duration(i) * time.Minute)
		}
		p.noError("a concurrent AddClient", errors.Join(race(func(i int) error {
			i = (i + round) % racers
			c := p.client(key, i)
			c.ExpiresAt = expiry(i)
			return p.AddClient(p.ctx, c)
		})...))
		got, err := p.GetClient(p.ctx, key)
		p.noError("GetClient", err)
		want := p.racersClient(key, got.Name)
		want.ExpiresAt = expiry(racers - 1)
		same(p.probe, "GetClient", got, want)
	}
}

func clientPutRace(p storeProbe) {
	key := p.key(0)
	p.noError("PutClient", p.PutClient(p.ctx, p.client(key, 0)))
	for range rounds {
		seen := make([]storage.Client, racers)
		p.noError("a concurrent PutClient or GetClient", errors.Join(race(func(i int) (err error) {
			if i%2 == 0 {
				err = p.PutClient(p.ctx, p.client(key, i))
			}
			if err == nil {
				seen[i], err = p.GetClient(p.ctx, key)
			}
			return err
		})...))
		for _, got := range seen {
			same(p.probe, "GetClient", got, p.racersClient(key, got.Name))
		}
	}
}

// racersClient returns what was written by the racer whose client has the name.
func (p storeProbe) racersClient(key storage.Key, name string) storage.Client {
	p.Helper()
	for i := range racers {
		if c := p.client(key, i); c.Name == name {
			return c
		}
	}
	p.failf("GetClient returned the name %q, which was never stored", name)
	return storage.Client{}
}

func clientDelete(p storeProbe) {
	gone, kept := p.client(p.key(0), 0), p.client(p.key(1), 1)
	gone.ExpiresAt = time.Time{}
	p.noError("PutClient", p.PutClient(p.ctx, gone))
	p.noError("PutClient", p.PutClient(p.ctx, kept))
	p.noError("DeleteClient", p.DeleteClient(p.ctx, gone.Key))
	p.lacksClient(gone.Key)
	p.noError("DeleteClient of a missing client", p.DeleteClient(p.ctx, gone.Key))
	p.hasClient(kept)

	again := p.client(gone.Key, 3)
	p.noError("AddClient of a deleted client", p.AddClient(p.ctx, again))
	p.hasClient(again)
}
