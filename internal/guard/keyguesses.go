package guard

import (
	"errors"

	"golang.org/x/time/rate"

	"github.com/gooauthmcp/go-oauthmcp/internal/capacity"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
)

// KeyGuesses keeps a flood of junk from using up the host's lookups of API keys. While wrong keys
// come faster than mistakes explain, a key that has not worked on this replica is a stranger's.
// At other times it is not, or a replica's start would hold up every customer.
type KeyGuesses struct {
	wrong *rate.Limiter
	known *capacity.Known
	share *capacity.Share
}

// NewKeyGuesses returns a KeyGuesses that suspects nobody yet.
func NewKeyGuesses(meter *capacity.Meter) *KeyGuesses {
	const perSecond, burst = 10, 100
	return &KeyGuesses{wrong: rate.NewLimiter(perSecond, burst), known: capacity.NewKnown(), share: meter.NewShare()}
}

func (g *KeyGuesses) suspects(key string) bool {
	return !g.known.Has(key) && g.wrong.Tokens() < float64(g.wrong.Burst())/2
}

// note takes the host's answer about a key.
func (g *KeyGuesses) note(key string, err error) {
	switch {
	case err == nil:
		g.known.Add(key)
	case errors.Is(err, catalog.InvalidToken):
		g.known.Remove(key)
		g.wrong.Allow()
	}
}
