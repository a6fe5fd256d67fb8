package grant

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
	"github.com/gooauthmcp/go-oauthmcp/internal/seal"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// ErrGone means that a grant never existed, has expired or was revoked.
var ErrGone = errors.New("no such grant")

// maxSwaps bounds the retries of one compare-and-swap. Each lost round is another
// writer's progress, so running out is an outage and not a refusal.
const maxSwaps = 32

var errContended = errors.New("the grant kept changing")

// A Manager keeps one issuer's grants.
type Manager struct {
	Issuer string
	Keys   *seal.Ring
	Store  storage.Store
	// KeyCheck is nil if no other replica can have the keys.
	KeyCheck *KeyCheck
	Logger   *slog.Logger
	// Resources are the configured URLs. They keep every cutoff too if TakesOthersTokens, which
	// means outside or old ones.
	Resources         []string
	TakesOthersTokens bool

	AccessTTL, EnterpriseAccessTTL time.Duration
	RefreshIdle, RefreshGrace      time.Duration
	// MaxAge, unless zero, caps the life of every new grant.
	MaxAge time.Duration
	// KeepOnReuse refuses a reused refresh token without revoking its grant.
	KeepOnReuse bool
}

func (m *Manager) key(id string) storage.Key { return storage.Key{Issuer: m.Issuer, ID: id} }

// Load reads an unexpired grant.
func (m *Manager) Load(ctx context.Context, id string) (*Grant, error) {
	return m.LoadUnless(ctx, id, Revision{}, time.Now())
}

// A Revision is the little that the guard keeps of one state of a grant's row.
type Revision struct {
	version, expiresAt, usedGeneration int64
	// stamp tells apart two rows of one version, as after a restore from backup.
	stamp seal.Stamp
}

// Revision returns the state in which g was read or written.
func (g *Grant) Revision() Revision {
	return Revision{g.version, g.ExpiresAt, g.usedGeneration, g.stamp}
}

// IsLive reports whether r is of this version, and has not expired.
func (r Revision) IsLive(version int64, now time.Time) bool {
	return r.version == version && now.UnixMilli() < r.expiresAt
}

// LoadUnless is [Manager.Load], but returns a nil grant, and saves the unsealing, if the
// row is unexpired and still as known.
func (m *Manager) LoadUnless(ctx context.Context, id string, known Revision, now time.Time) (*Grant, error) {
	row, err := m.Store.GetGrant(ctx, m.key(id))
	if errors.Is(err, storage.ErrNotFound) {
		return nil, ErrGone
	} else if err != nil {
		return nil, fmt.Errorf("reading a grant: %w", err)
	}
	if known.IsLive(row.Version, now) && known.stamp == seal.StampOf(row.Data) {
		return nil, nil
	}
	g, err := m.open(id, row)
	if err == nil && g.ExpiresAt <= time.Now().UnixMilli() {
		return nil, ErrGone
	}
	return g, err
}

func (m *Manager) open(id string, row storage.Grant) (*Grant, error) {
	record, err := m.Keys.Open(seal.Grant, id, row.Data)
	if err != nil {
		if key, ok := seal.KeyOf(row.Data); ok && !m.Keys.Has(key) {
			err = observe.MissingKey.Mark(err)
		}
		return nil, fmt.Errorf("unsealing grant %s: %w", id, err)
	}
	m.KeyCheck.noteOpened()
	g, err := decode(record)
	if err != nil {
		return nil, fmt.Errorf("decoding grant %s: %w", id, err)
	}
	g.ID, g.version, g.stamp = id, row.Version, seal.StampOf(row.Data)
	return g, nil
}

// nextRow advances g to its next version, and seals it under the current key.
func (m *Manager) nextRow(g *Grant) (storage.Grant, error) {
	data := m.Keys.SealAs(g.format(), seal.Grant, g.ID, g.encode())
	if len(data) > storage.MaxDataSize {
		return storage.Grant{}, fmt.Errorf("the grant takes %d bytes, over the limit of %d", len(data), storage.MaxDataSize)
	}
	g.version, g.stamp = g.version+1, seal.StampOf(data)
	return storage.Grant{Key: m.key(g.ID), Version: g.version, ExpiresAt: time.UnixMilli(g.ExpiresAt), Data: data}, nil
}

func (m *Manager) create(ctx context.Context, g *Grant) error {
	g.noteDisconnectionsRead()
	if err := m.recordKey(ctx, g); err != nil {
		return err
	}
	row, err := m.nextRow(g)
	if err != nil {
		return err
	}
	_, indexes := g.Owner().indexes()
	if g.HasMovedIn() {
		for _, subject := range g.Owner().oldSubjects() {
			indexes = append(indexes, string(BySubject(subject)))
		}
	}
	// The key is random, so a conflict is this very write, repeated by a driver.
	if err := m.Store.CreateGrant(ctx, row, indexes); err != nil && !errors.Is(err, storage.ErrConflict) {
		return fmt.Errorf("creating a grant: %w", err)
	}
	return nil
}

func (m *Manager) swap(ctx context.Context, g *Grant) error {
	row, err := m.nextRow(g)
	if err != nil {
		return err
	}
	if err := m.Store.SwapGrant(ctx, row); errors.Is(err, storage.ErrNotFound) {
		return ErrGone
	} else if err != nil {
		return fmt.Errorf("updating a grant: %w", err)
	}
	return nil
}

// Update applies change to a copy of g and stores it, unless change reports that
// there is nothing to do. When it loses a race it reads the grant and starts over.
func (m *Manager) Update(ctx context.Context, g *Grant, change func(*Grant) (changed bool)) (*Grant, error) {
	for range maxSwaps {
		next := *g
		if !change(&next) {
			return g, nil
		}
		err := m.swap(ctx, &next)
		if err == nil {
			return &next, nil
		} else if !errors.Is(err, storage.ErrConflict) {
			return nil, err
		}
		if g, err = m.Load(ctx, g.ID); err != nil {
			return nil, err
		}
		g.TenantAccessTTL = next.TenantAccessTTL
	}
	return nil, errContended
}

// Delete ends one grant. It goes on even if the requester has hung up.
func (m *Manager) Delete(ctx context.Context, id string) error {
	if err := m.Store.DeleteGrant(context.WithoutCancel(ctx), m.key(id)); err != nil {
		return fmt.Errorf("deleting a grant: %w", err)
	}
	return nil
}
