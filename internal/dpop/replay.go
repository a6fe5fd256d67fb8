package dpop

import (
	"errors"
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
)

const (
	// DefaultCacheSize takes about 40 MB when it is full.
	DefaultCacheSize = 1 << 20
	// period is the range of expiry times whose proofs are forgotten together.
	period = 15 * time.Second

	// Each share is measured by the room that is left. So the busiest are put off first, and whoever
	// has used up their share still leaves room for others.

	// Once the cache is half full, a subject may hold the room divided by subjectDivisor.
	subjectDivisor = 256
	// A tenant, whose own provider can make up subjects, may hold tenantMultiple times the room.
	tenantMultiple = 8
)

// A Sender is whom a proof counts against. Tenant may be empty.
type Sender struct{ Subject, Tenant string }

// A replayCache remembers proofs until they have expired. Forgetting one sooner would let it be
// replayed, so a cache that is full refuses new ones.
//
// It keeps 64 bits of a hash, under a random seed. A collision can only refuse a fresh proof.
type replayCache struct {
	seed maphash.Seed
	size int

	mu      sync.Mutex
	buckets []*bucket
}

// A bucket has the proofs that expire in the period before end, and how many each subject and each
// tenant sent.
type bucket struct {
	end               time.Time
	proofs            map[uint64]struct{}
	subjects, tenants map[uint64]int
}

func newReplayCache(size int) *replayCache { return &replayCache{seed: maphash.MakeSeed(), size: size} }

func (c *replayCache) hash(id string, from Sender) (proof, subject, tenant uint64) {
	return maphash.String(c.seed, id), maphash.String(c.seed, from.Subject), maphash.String(c.seed, from.Tenant)
}

func (c *replayCache) add(id string, from Sender, expiresAt time.Time) error {
	proof, subject, tenant := c.hash(id, from)
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if !now.Before(expiresAt) {
		// Its first use may be forgotten by now. But it came in time, so this is no refusal.
		return errors.New("the DPoP proof expired while its request was being checked")
	}
	c.buckets = slices.DeleteFunc(c.buckets, func(b *bucket) bool { return !now.Before(b.end) })
	var total, ofSubject, ofTenant int
	for _, b := range c.buckets {
		if _, seen := b.proofs[proof]; seen {
			return catalog.ProofReplayed
		}
		total, ofSubject, ofTenant = total+len(b.proofs), ofSubject+b.subjects[subject], ofTenant+b.tenants[tenant]
	}
	switch room := c.size - total; {
	case room <= 0:
		return catalog.TooManyProofs.Withf("It remembers at most %d.", c.size)
	case room <= total && ofSubject > room/subjectDivisor:
		return catalog.TooManyProofs.Withf("This account has sent more than its share of them.")
	case from.Tenant != "" && ofTenant/tenantMultiple >= room:
		return catalog.TooManyProofs.Withf("This organization has sent more than its share of them.")
	}
	b := c.bucketFor(expiresAt)
	b.proofs[proof] = struct{}{}
	b.subjects[subject]++
	b.tenants[tenant]++
	return nil
}

// remove undoes an add with the same arguments. It looks only in that bucket: once that has gone,
// the ID may be a later proof's.
func (c *replayCache) remove(id string, from Sender, expiresAt time.Time) {
	proof, subject, tenant := c.hash(id, from)
	c.mu.Lock()
	defer c.mu.Unlock()
	b := c.bucketFor(expiresAt)
	if _, held := b.proofs[proof]; held {
		delete(b.proofs, proof)
		b.subjects[subject]--
		b.tenants[tenant]--
	}
}

func (c *replayCache) bucketFor(expiresAt time.Time) *bucket {
	end := expiresAt.Truncate(period).Add(period)
	if i := slices.IndexFunc(c.buckets, func(b *bucket) bool { return b.end.Equal(end) }); i >= 0 {
		return c.buckets[i]
	}
	b := &bucket{end: end, proofs: map[uint64]struct{}{}, subjects: map[uint64]int{}, tenants: map[uint64]int{}}
	c.buckets = append(c.buckets, b)
	return b
}
