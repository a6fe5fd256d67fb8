package resource

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/gooauthmcp/go-oauthmcp/internal/cache"
	"github.com/gooauthmcp/go-oauthmcp/internal/capacity"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/digest"
	"github.com/gooauthmcp/go-oauthmcp/internal/mistakes"
)

const (
	// unknownTTL is how long a URL is known to be nobody's, and so how soon a new customer is served.
	unknownTTL  = 5 * time.Second
	maxUnknown  = 10_000
	maxRenewals = 8
	// cacheSize is in bytes. Past it, some customers are only resolved more often.
	cacheSize = 192 << 20
)

// ErrUnknown is the host's answer for a URL that is no customer's.
var ErrUnknown = errors.New("no such resource")

// A Query asks for the resource at a canonical URL, which has Name in Template's placeholder.
type Query struct{ URL, Template, Name string }

// ResolverConfig is what a [Resolver] may touch.
type ResolverConfig struct {
	// Ask is the host's hook. Any error but [ErrUnknown] is an outage.
	Ask func(context.Context, Query) (Answer, error)
	// IsEndpoint reports whether a path belongs to the authorization server.
	IsEndpoint func(path string) bool
	// HasToken reports, without I/O, whether a request has one of this server's access tokens.
	HasToken func(*http.Request) bool
	// OffersDPoP is set if a resource may require it.
	OffersDPoP bool
	// TTL is how long a resource is kept.
	TTL   time.Duration
	Meter *capacity.Meter
}

// A Resolver finds customers' resources, and remembers the host's answers for a while.
type Resolver struct {
	ResolverConfig
	// found keeps a resource past its ValidUntil too, to tell a customer's URL from a guess.
	found *cache.Cache[string, *Resource]
	// unknown has when each answer expires. It is apart, so that guesses evict no customer.
	unknown *cache.Cache[string, time.Time]
	// firstURLs are by a token's digest.
	firstURLs *cache.Cache[string, string]
	// These are the shares for URLs that are not known: of strangers, and of authenticated clients.
	guesses, clientsGuesses *capacity.Share
	renewals                *semaphore.Weighted
	flights                 singleflight.Group
}

// NewResolver returns a Resolver that knows no resource yet.
func NewResolver(c ResolverConfig) *Resolver {
	return &Resolver{
		ResolverConfig: c, guesses: c.Meter.NewShare(), clientsGuesses: c.Meter.NewShare(), renewals: semaphore.NewWeighted(maxRenewals),
		firstURLs: cache.ByString(cache.Options[string, string]{Size: maxUnknown}),
		found:     cache.ByString(cache.Options[string, *Resource]{Size: cacheSize, Weigh: weigh}),
		unknown:   cache.ByString(cache.Options[string, time.Time]{Size: maxUnknown}),
	}
}

// weigh estimates a resource's memory.
func weigh(_ string, res *Resource) uint32 {
	size := 700 + 4*len(res.ID) + len(res.Name)
	if r := &res.Rules; !res.sharesRules {
		size += 1000 + 300*(len(res.Scopes.All)+len(r.Tools)+len(r.Prompts)+len(r.Resources)+len(r.Methods))
	}
	return uint32(size)
}

// A caller says who wants a resource: a stranger if it is zero.
type caller struct {
	// isClient is set if a client has authenticated.
	isClient bool
	// request is a call to the resource.
	request *http.Request
	// wantsGrant is set if a grant may be made for the answer. It would outlast a stale one, and end
	// as soon as the URL was found to have changed hands.
	wantsGrant bool
}

// find returns nil for a URL that is nobody's.
func (r *Resolver) find(ctx context.Context, m Match, from caller) (*Resource, error) {
	address := m.query.URL
	res, wasFound := r.found.GetIfPresent(address)
	if wasFound && time.Now().Before(res.ValidUntil) {
		if from.wantsGrant {
			return r.renewIfIdle(ctx, m, res)
		}
		return res, nil
	}
	if until, _ := r.unknown.GetIfPresent(address); time.Now().Before(until) {
		return nil, nil
	}
	// A customer's URL needs no share: all who send it wait for one answer, which is kept.
	if !wasFound && !r.isFirstURLOfToken(from.request, address) {
		share := r.guesses
		if from.isClient {
			share = r.clientsGuesses
		}
		release, err := share.Acquire(ctx)
		if err != nil {
			return nil, err
		}
		defer release()
	}
	res, _, err := r.renew(ctx, m)
	return res, err
}

// findByID returns nil unless the URL is still that of the resource which a grant names. A no signs the
// person out, and their grant may be newer than an answer that is cached or under way. So a no comes
// only from a question that began after this call.
func (r *Resolver) findByID(ctx context.Context, m Match, id string) (*Resource, error) {
	if res, ok := r.found.GetIfPresent(m.query.URL); ok && res.ID == id && time.Now().Before(res.ValidUntil) {
		return res, nil
	}
	res, joined, err := r.renew(ctx, m)
	if joined && err == nil && (res == nil || res.ID != id) {
		res, _, err = r.renew(ctx, m)
	}
	if res == nil || res.ID != id {
		return nil, err
	}
	return res, nil
}

// renewIfIdle makes do with the cached resource while many sign-ins are asking. Anyone can begin one.
func (r *Resolver) renewIfIdle(ctx context.Context, m Match, cached *Resource) (*Resource, error) {
	if !r.renewals.TryAcquire(1) {
		return cached, nil
	}
	defer r.renewals.Release(1)
	res, _, err := r.renew(ctx, m)
	return res, err
}

// isFirstURLOfToken reports whether a request has one of this server's access tokens, which has
// been sent to no other unknown URL. A token is for one resource, so all others are guesses.
func (r *Resolver) isFirstURLOfToken(request *http.Request, address string) bool {
	if request == nil || !r.HasToken(request) {
		return false
	}
	words := strings.Fields(request.Header.Get("Authorization"))
	return r.firstURLs.SetIfAbsent(digest.Of(words[len(words)-1]), address) == address
}

// renew asks the host, once for all concurrent callers. It reports whether it joined another's question.
func (r *Resolver) renew(ctx context.Context, m Match) (res *Resource, joined bool, err error) {
	joined = true
	shared, err, _ := r.flights.Do(m.query.URL, func() (any, error) {
		joined = false
		// One request's hanging up must neither fail the others nor free its slot early.
		return r.ask(context.WithoutCancel(ctx), m.Template, m.query)
	})
	return shared.(*Resource), joined, err
}

func (r *Resolver) ask(ctx context.Context, t *Template, q Query) (*Resource, error) {
	began := time.Now()
	answer, err := r.Ask(ctx, q)
	if errors.Is(err, ErrUnknown) {
		r.found.Invalidate(q.URL)
		r.unknown.Set(q.URL, began.Add(min(unknownTTL, r.TTL)))
		return nil, nil
	} else if err != nil {
		return nil, catalog.Unavailable.Because(fmt.Errorf("Config.ResourceResolver, for %s: %w", q.URL, err))
	}
	var m mistakes.List
	res := t.fill(&m, "Resource", q, answer)
	if r.IsEndpoint(res.Path) {
		m.Add("Resource.URL", "has the path of an OAuth endpoint")
	}
	if res.RequiresDPoP && !r.OffersDPoP {
		m.Add("Resource.RequireDPoP", "needs Config.DPoP")
	}
	if len(m) > 0 {
		return nil, catalog.Unavailable.Because(fmt.Errorf("Config.ResourceResolver, for %s: %w", q.URL, errors.Join(m...)))
	}
	res.ValidUntil = began.Add(r.TTL)
	r.found.Set(q.URL, res)
	r.unknown.Invalidate(q.URL)
	return res, nil
}
