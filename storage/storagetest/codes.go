package storagetest

import (
	"time"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

var codeRules = []rule[storeProbe]{
	{"Codes/Create", "CreateCode stores a code if its key is free, and otherwise changes nothing", codeCreate},
	{"Codes/CreateRace", "CreateCode is atomic: of all calls for one key, exactly one succeeds", codeCreateRace},
	{"Codes/Consume", "ConsumeCode sets the receipt of a stored code once, and changes nothing else", codeConsume},
	{"Codes/ConsumeRace", "ConsumeCode is atomic: of all calls for one code, exactly one succeeds", codeConsumeRace},
}

func codeCreate(p storeProbe) {
	c, other := p.code(p.key(0), 0), p.code(p.key(0), 1)
	other.ExpiresAt = p.future.Add(time.Hour)
	p.lacksCode(c.Key)
	p.noError("CreateCode", p.CreateCode(p.ctx, c))
	p.hasCode(c)
	p.errorIs("CreateCode with a taken key", p.CreateCode(p.ctx, other), storage.ErrConflict)
	p.hasCode(c)

	c.Receipt = hexID(1)
	p.noError("ConsumeCode", p.ConsumeCode(p.ctx, c.Key, c.Receipt))
	p.errorIs("CreateCode with a consumed code's key", p.CreateCode(p.ctx, other), storage.ErrConflict)
	p.hasCode(c)
}

func codeCreateRace(p storeProbe) {
	for round := range rounds {
		key := p.key(round)
		errs := race(func(i int) error { return p.CreateCode(p.ctx, p.code(key, i)) })
		p.hasCode(p.code(key, p.winner("CreateCode", errs, storage.ErrConflict)))
	}
}

func codeConsume(p storeProbe) {
	for i, receipt := range lookalikeHex {
		c := p.code(p.key(i), i)
		p.errorIs("ConsumeCode of a missing code", p.ConsumeCode(p.ctx, c.Key, receipt), storage.ErrNotFound)
		p.lacksCode(c.Key)
		p.noError("CreateCode", p.CreateCode(p.ctx, c))
		p.hasCode(c)

		c.Receipt = receipt
		p.noError("ConsumeCode", p.ConsumeCode(p.ctx, c.Key, receipt))
		p.hasCode(c)
		p.errorIs("a second ConsumeCode", p.ConsumeCode(p.ctx, c.Key, hexID(1)), storage.ErrConflict)
		p.errorIs("a second ConsumeCode with the same receipt", p.ConsumeCode(p.ctx, c.Key, receipt), storage.ErrConflict)
		p.hasCode(c)
	}
}

func codeConsumeRace(p storeProbe) {
	for round := range rounds {
		c := p.code(p.key(round), round)
		p.noError("CreateCode", p.CreateCode(p.ctx, c))
		errs := race(func(i int) error { return p.ConsumeCode(p.ctx, c.Key, hexID(i)) })
		c.Receipt = hexID(p.winner("ConsumeCode", errs, storage.ErrConflict))
		p.hasCode(c)
	}
}
