package oauthmcp

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/mistakes"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// CreateClient stores a new confidential client. It returns c with a random ID and,
// unless c has a key set, one random secret, which cannot be had again.
func (s *Server) CreateClient(ctx context.Context, c Client) (_ Client, err error) {
	ctx, end := s.administer(ctx, "CreateClient")
	defer end(&err)
	if c.ID != "" || len(c.Secrets) > 0 || len(c.SecretHashes) > 0 {
		return Client{}, invalidCall(fmt.Errorf("oauthmcp: CreateClient chooses the ID and the secret; to choose them, use ImportClient"))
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

// ImportClient stores c as it is, in place of any stored client with its ID, whose grants it keeps. A
// secret needs at least 16 characters. A client with no secret and no keys may need [Client.Public].
func (s *Server) ImportClient(ctx context.Context, c Client) (err error) {
	ctx, end := s.administer(ctx, "ImportClient")
	defer end(&err)
	if s.guardOnly {
		return errGuardOnly
	}
	var m mistakes.List
	record := s.clientRules.record(&m, "Client", c)
	if !clients.IsStorable(c.ID) || s.clients.Configured[c.ID] != nil {
		m.Add("Client.ID", "%q must be 1 to %d printable ASCII characters without spaces, not a URL, and not in Config.Clients",
			c.ID, storage.MaxClientIDSize)
	}
	if c.isOnlyForConfig() {
		m.Add("Client.Workload, Exchanges, Introspects", "are only for Config.Clients, since a store does not keep them")
	}
	if slices.ContainsFunc(c.Secrets, isShortSecret) {
		m.Add("Client.Secrets", "a stored secret needs at least %d characters", clients.MinSecretSize)
	}
	if slices.ContainsFunc(c.Secrets, passwordHash.MatchString) {
		m.Add("Client.Secrets", "has a password hash, which would itself become the secret; give the secret, its SHA-256 in SecretHashes, or a new one")
	}
	if isFromOldServer := c.SelfRegistered || s.tokens.OldTokens != nil; isFromOldServer && !c.Public && clients.FromRecord(record).Public {
		m.Add("Client.Public", "is not set, and the client has no secret and no keys, so anyone could use its old refresh tokens; "+
			"set it if the client's token_endpoint_auth_method was none, and otherwise give its secret or a new one")
	}
	if err := m.Err(); err != nil {
		return invalidCall(err)
	}
	if err := s.clients.Store.PutClient(ctx, record); err != nil {
		return fmt.Errorf("oauthmcp: storing a client: %w", err)
	}
	s.audit.Record(ctx, audit.Event{ClientID: c.ID}, audit.ClientChanged, "stored")
	return nil
}

// passwordHash matches the start of the usual encodings of bcrypt, Argon2, scrypt and PBKDF2.
var passwordHash = regexp.MustCompile(`^(\{\w+\})?(\$2[abxy]|\$?(argon2|scrypt|pbkdf2)[\w-]*)\$`)

// maxSecrets bounds the record of a client whose secrets are never retired.
const maxSecrets = 100

// RotateClientSecret gives a stored client one more secret, up to 100. All of them work
// until [Server.RetireClientSecret], so it is safe to retry. An unknown client is
// storage.ErrNotFound. If two replicas change one client at once, the last write wins.
func (s *Server) RotateClientSecret(ctx context.Context, id string) (secret string, err error) {
	ctx, end := s.administer(ctx, "RotateClientSecret")
	defer end(&err)
	secret = clients.NewSecret()
	err = s.changeSecrets(ctx, id, "secret_added", func(hashes []string) ([]string, error) {
		if len(hashes) >= maxSecrets {
			return nil, invalidCall(fmt.Errorf("it has %d secrets; call RetireClientSecret first", maxSecrets))
		}
		return append(hashes, clients.HashSecret(secret)), nil
	})
	if err != nil {
		return "", err
	}
	return secret, nil
}

// RetireClientSecret leaves a stored client only its newest secret.
func (s *Server) RetireClientSecret(ctx context.Context, id string) (err error) {
	ctx, end := s.administer(ctx, "RetireClientSecret")
	defer end(&err)
	return s.changeSecrets(ctx, id, "secret_retired", func(hashes []string) ([]string, error) {
		return hashes[len(hashes)-1:], nil
	})
}

// DeleteClient removes a stored client and ends its grants. One that registered itself
// can register again: to keep it out, use a [ClientPolicy]. After an error, call it again.
func (s *Server) DeleteClient(ctx context.Context, id string) (err error) {
	ctx, end := s.administer(ctx, "DeleteClient")
	defer end(&err)
	if s.guardOnly {
		return errGuardOnly
	}
	if !clients.IsStorable(id) || s.clients.Configured[id] != nil {
		return invalidCall(fmt.Errorf("oauthmcp: client %q is not kept in the store; to end its grants, use RevokeGrants", id))
	}
	if err := s.clients.Delete(ctx, id); err != nil {
		return fmt.Errorf("oauthmcp: deleting a client: %w", err)
	}
	err = s.RevokeGrants(ctx, Selector{ClientID: id}) // before any event, since the hook may be slow
	s.audit.Record(ctx, audit.Event{ClientID: id}, audit.ClientChanged, "deleted")
	return err
}

// changeSecrets replaces the hashes of a client that has at least one.
func (s *Server) changeSecrets(ctx context.Context, id, reason string, change func(hashes []string) ([]string, error)) error {
	if s.guardOnly {
		return errGuardOnly
	}
	s.clients.Editing.Lock()
	err := s.clients.Change(ctx, id, func(record storage.Client) (err error) {
		if len(record.SecretHashes) == 0 {
			return invalidCall(errors.New("it has no secret"))
		}
		record.SecretHashes, err = change(record.SecretHashes)
		if err != nil {
			return err
		}
		return s.clients.Store.PutClient(ctx, record)
	})
	s.clients.Editing.Unlock()
	if errors.Is(err, storage.ErrNotFound) {
		err = newError(err, catalog.From(catalog.UnknownClient))
	}
	if err != nil {
		return fmt.Errorf("oauthmcp: client %q: %w", id, err)
	}
	s.audit.Record(ctx, audit.Event{ClientID: id}, audit.ClientChanged, reason)
	return nil
}
