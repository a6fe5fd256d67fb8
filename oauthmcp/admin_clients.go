package oauthmcp

import (
	"context"
	"fmt"
	"slices"

	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/mistakes"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// CreateClient stores a new confidential client. It returns c with a random ID and,
// unless c has a key set, one random secret, which cannot be had again.
func (s *Server) CreateClient(ctx context.Context, c Client) (Client, error) {
	if c.ID != "" || len(c.Secrets) > 0 {
		return Client{}, fmt.Errorf("oauthmcp: CreateClient chooses the ID and the secret; to choose them, use ImportClient")
	}
	c.ID = clients.NewID()
	if c.JWKS == "" && c.JWKSURI == "" {
		c.Secrets = []string{clients.NewSecret()}
	}
	if err := s.ImportClient(ctx, c); err != nil {
		return Client{}, err
	}
	return c, nil
}

// ImportClient stores c as it is, in place of any stored client with its ID, whose
// grants it keeps. A secret needs at least 16 characters. To import the hashes of
// secrets, put a storage.Client in the store.
func (s *Server) ImportClient(ctx context.Context, c Client) error {
	var m mistakes.List
	record := s.clientRules.record(&m, "Client", c)
	if !clients.IsStorable(c.ID) || s.clients.Configured[c.ID] != nil {
		m.Add("Client.ID", "%q must be 1 to %d printable ASCII characters without spaces, not a URL, and not in Config.Clients",
			c.ID, storage.MaxClientIDSize)
	}
	if slices.ContainsFunc(c.Secrets, isShortSecret) {
		m.Add("Client.Secrets", "a stored secret needs at least %d characters", clients.MinSecretSize)
	}
	if err := m.Err(); err != nil {
		return err
	}
	return s.putClient(ctx, record, "stored")
}

// RotateClientSecret gives a stored client a new secret. Its first secret works until
// [Server.RetireClientSecret], and any others are replaced, so it is safe to retry. An
// unknown client is storage.ErrNotFound. Do not change one client from two places at
// once: the last write wins.
func (s *Server) RotateClientSecret(ctx context.Context, id string) (secret string, err error) {
	record, err := s.clientWithSecret(ctx, id)
	if err != nil {
		return "", err
	}
	secret = clients.NewSecret()
	record.SecretHashes = []string{record.SecretHashes[0], clients.HashSecret(secret)}
	if err := s.putClient(ctx, record, "secret_added"); err != nil {
		return "", err
	}
	return secret, nil
}

// RetireClientSecret leaves a stored client only its newest secret.
func (s *Server) RetireClientSecret(ctx context.Context, id string) error {
	record, err := s.clientWithSecret(ctx, id)
	if err != nil {
		return err
	}
	record.SecretHashes = record.SecretHashes[len(record.SecretHashes)-1:]
	return s.putClient(ctx, record, "secret_retired")
}

// DeleteClient removes a stored client and ends its grants. One that registered itself
// can register again: to keep it out, use a [ClientPolicy]. After an error, call it again.
func (s *Server) DeleteClient(ctx context.Context, id string) error {
	if !clients.IsStorable(id) || s.clients.Configured[id] != nil {
		return fmt.Errorf("oauthmcp: client %q is not kept in the store; to end its grants, use RevokeGrants", id)
	}
	if err := s.clients.Store.DeleteClient(ctx, s.clients.Key(id)); err != nil {
		return fmt.Errorf("oauthmcp: deleting a client: %w", err)
	}
	err := s.RevokeGrants(ctx, Selector{ClientID: id}) // before any event, since the hook may be slow
	s.audit.Record(ctx, audit.Event{ClientID: id}, audit.ClientChanged, "deleted")
	return err
}

func (s *Server) clientWithSecret(ctx context.Context, id string) (storage.Client, error) {
	record, err := s.clients.Stored(ctx, id)
	if err != nil {
		return record, fmt.Errorf("oauthmcp: client %q: %w", id, err)
	}
	if len(record.SecretHashes) == 0 {
		return record, fmt.Errorf("oauthmcp: client %q has no secret", id)
	}
	return record, nil
}

func (s *Server) putClient(ctx context.Context, record storage.Client, reason string) error {
	if err := s.clients.Store.PutClient(ctx, record); err != nil {
		return fmt.Errorf("oauthmcp: storing a client: %w", err)
	}
	s.audit.Record(ctx, audit.Event{ClientID: record.Key.ID}, audit.ClientChanged, reason)
	return nil
}
