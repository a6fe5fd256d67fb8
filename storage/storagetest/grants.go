package storagetest

import (
	"errors"
	"fmt"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

var grantRules = []rule[storeProbe]{
	{"Grants/Create", "CreateGrant stores a grant if its key is free, and otherwise changes nothing", grantCreate},
	{"Grants/CreateRace", "CreateGrant is atomic: of all calls for one key, exactly one stores and files its grant", grantCreateRace},
	{"Grants/Swap", "SwapGrant replaces a grant only if the stored version is one less", grantSwap},
	{"Grants/SwapMissing", "SwapGrant never inserts", grantSwapMissing},
	{"Grants/SwapRace", "SwapGrant is atomic: of all swaps from one version, exactly one succeeds, so no update is lost", grantSwapRace},
	{"Grants/Delete", "DeleteGrant removes that grant alone, and a missing one is no error", grantDelete},
	{"Grants/DeleteRace", "a swap never brings a deleted grant back", grantDeleteRace},
}

func grantCreate(p storeProbe) {
	g, other := p.grant(p.key(0), 0), p.grant(p.key(0), 1)
	other.ExpiresAt = p.future.Add(time.Hour)
	p.lacksGrant(g.Key)
	p.noError("CreateGrant with no index", p.CreateGrant(p.ctx, g, nil))
	p.hasGrant(g)
	p.errorIs("CreateGrant with a taken key", p.CreateGrant(p.ctx, other, []string{hexID(1)}), storage.ErrConflict)
	p.hasGrant(g)
	p.hasList(p.issuer, hexID(1))
}

func grantCreateRace(p storeProbe) {
	for round := range rounds {
		key := p.key(round)
		index := func(i int) string { return hexID(round*racers + i) }
		errs := race(func(i int) error { return p.CreateGrant(p.ctx, p.grant(key, i), []string{index(i)}) })
		won := p.winner("CreateGrant", errs, storage.ErrConflict)
		p.hasGrant(p.grant(key, won))
		p.hasList(p.issuer, index(won), p.grant(key, won))
		p.hasList(p.issuer, index((won+1)%racers))
	}
}

func grantSwap(p storeProbe) {
	g := p.createGrants(1, hexID(0))[0]
	// Versions pass 10, where text and numbers sort differently.
	for i := range 12 {
		g = successor(g, i+1)
		g.ExpiresAt = p.future.Add(time.Duration(1-i%3) * time.Hour)
		p.noError("SwapGrant", p.SwapGrant(p.ctx, g))
		p.hasGrant(g)
		for _, version := range []int64{1, g.Version - 1, g.Version, g.Version + 2} {
			wrong := p.grant(g.Key, -1)
			wrong.Version = version
			call := fmt.Sprintf("SwapGrant from version %d to %d", g.Version, version)
			p.errorIs(call, p.SwapGrant(p.ctx, wrong), storage.ErrConflict)
		}
		p.hasGrant(g)
	}
}

func grantSwapMissing(p storeProbe) {
	g := p.grant(p.key(0), 0)
	for _, missing := range []storage.Grant{g, successor(g, 1)} {
		p.errorIs("SwapGrant of a missing grant", p.SwapGrant(p.ctx, missing), storage.ErrNotFound)
		p.lacksGrant(g.Key)
	}
	p.noError("CreateGrant", p.CreateGrant(p.ctx, g, nil))
	p.noError("DeleteGrant", p.DeleteGrant(p.ctx, g.Key))
	p.errorIs("SwapGrant of a deleted grant", p.SwapGrant(p.ctx, successor(g, 1)), storage.ErrNotFound)
	p.lacksGrant(g.Key)
}

func grantSwapRace(p storeProbe) {
	g := p.createGrants(1, hexID(0))[0]
	for range rounds {
		// Each loser reads at once, as a refresh does, and must see the winner.
		seen := make([]storage.Grant, racers)
		errs := race(func(i int) error {
			swapErr := p.SwapGrant(p.ctx, successor(g, i))
			var err error
			seen[i], err = p.GetGrant(p.ctx, g.Key)
			if err != nil {
				return fmt.Errorf("the GetGrant after it: %w", err)
			}
			return swapErr
		})
		g = successor(g, p.winner("SwapGrant", errs, storage.ErrConflict))
		for _, got := range seen {
			same(p.probe, "GetGrant after a swap was answered", got, g)
		}
	}
}

func grantDelete(p storeProbe) {
	grants := p.createGrants(2, hexID(0))
	gone, kept := grants[0], grants[1]
	p.noError("SwapGrant", p.SwapGrant(p.ctx, successor(gone, 2)))
	p.noError("DeleteGrant", p.DeleteGrant(p.ctx, gone.Key))
	p.lacksGrant(gone.Key)
	p.noError("DeleteGrant of a missing grant", p.DeleteGrant(p.ctx, gone.Key))
	p.hasGrant(kept)
	p.hasList(p.issuer, hexID(0), kept)
}

func grantDeleteRace(p storeProbe) {
	for _, g := range p.createGrants(rounds, hexID(0)) {
		errs := race(func(i int) error {
			if i == racers/2 {
				return p.DeleteGrant(p.ctx, g.Key)
			}
			err := p.SwapGrant(p.ctx, successor(g, i))
			if errors.Is(err, storage.ErrConflict) || errors.Is(err, storage.ErrNotFound) {
				return nil
			}
			return err
		})
		p.noError("a concurrent SwapGrant or DeleteGrant", errors.Join(errs...))
		p.lacksGrant(g.Key)
	}
	p.hasList(p.issuer, hexID(0))
}
