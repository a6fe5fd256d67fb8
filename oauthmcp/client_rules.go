package oauthmcp

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/display"
	"github.com/gooauthmcp/go-oauthmcp/internal/mistakes"
	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
	"github.com/gooauthmcp/go-oauthmcp/internal/tenantid"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// clientRules are what a client that the host registers is checked against, in [Config] and at
// run time alike.
type clientRules struct {
	registry *clients.Registry
	// scopes and grantTypes are all that this server has.
	scopes, grantTypes []string
}

// configure checks Config.Clients, and returns them by ID.
func (rules clientRules) configure(m *mistakes.List, list []Client) map[string]*clients.Client {
	byID := map[string]*clients.Client{}
	for i, c := range list {
		field := fmt.Sprintf("Clients[%d]", i)
		if c.ID == "" || byID[c.ID] != nil {
			m.Add(field+".ID", "%q is empty or a repeat; give each client its own", c.ID)
		}
		if c.SelfRegistered {
			m.Add(field+".SelfRegistered", "is only for ImportClient")
		}
		byID[c.ID] = clients.FromRecord(rules.record(m, field, c))
		if slices.ContainsFunc(c.Secrets, isShortSecret) {
			byID[c.ID].LimitGuesses()
		}
	}
	return byID
}

func isShortSecret(secret string) bool { return len(secret) < clients.MinSecretSize }

// record checks a client, and returns what is kept of it.
func (rules clientRules) record(m *mistakes.List, field string, c Client) storage.Client {
	m.Check(field+".ID", oauthclient.CheckOneLine(c.ID))
	record := storage.Client{
		Key: rules.registry.Key(c.ID), Name: display.Name(c.Name), JWKS: c.JWKS, JWKSURI: c.JWKSURI,
		RedirectURIs: slices.Clone(c.RedirectURIs), GrantTypes: slices.Clone(c.GrantTypes), Scopes: slices.Clone(c.Scopes),
	}
	record.SecretHashes = hashSecrets(m, field, c)
	if c.JWKS != "" || c.JWKSURI != "" {
		m.Check(field+".JWKS", rules.registry.CheckKeys(c.JWKS, c.JWKSURI))
	}
	if !utf8.ValidString(c.JWKS) || strings.Contains(c.JWKS, "\x00") {
		m.Add(field+".JWKS", "must be UTF-8 text")
	}
	for _, uri := range c.RedirectURIs {
		if _, err := rules.registry.Redirects.Check(uri); err != nil {
			m.Add(field+".RedirectURIs", "%q is refused because %v; see RedirectSchemes and RedirectAllowlist", uri, err)
		}
	}
	for _, scope := range c.Scopes {
		if !slices.Contains(rules.scopes, scope) {
			m.Add(field+".Scopes", "%q is not a scope of any resource", scope)
		}
	}
	if c.SelfRegistered {
		record.SelfRegistered, record.ExpiresAt = true, time.Now().Add(rules.registry.LifeAfterUse())
	}

	client := clients.FromRecord(record)
	if c.lacksDefaultGrantTypes() {
		client.GrantTypes = nil
	}
	rules.checkGrantTypes(m, field, c, client)
	if c.Tenant != "" {
		if !tenantid.Valid(c.Tenant) || (!client.May(clients.ClientCredentials) && !c.isWorkload()) {
			m.Add(field+".Tenant", "needs client_credentials or a Workload, and %s", tenantid.Rule)
		}
		record.GrantTypes = clients.WithTenant(record.GrantTypes, c.Tenant)
	}
	if c.RequireDPoP {
		if !rules.registry.OffersDPoP {
			m.Add(field+".RequireDPoP", needsDPoP)
		}
		record.GrantTypes = clients.WithDPoP(record.GrantTypes)
	}
	return record
}

// hashSecrets checks Secrets and SecretHashes, and returns the hashes of both.
func hashSecrets(m *mistakes.List, field string, c Client) (hashes []string) {
	for _, secret := range c.Secrets {
		if secret == "" {
			m.Add(field+".Secrets", "has an empty secret; is its environment variable set?")
		}
		m.Check(field+".Secrets", oauthclient.CheckOneLine(secret))
		hashes = append(hashes, clients.HashSecret(secret))
	}
	for _, hash := range c.SecretHashes {
		sum, err := hex.DecodeString(hash)
		if err != nil || len(sum) != sha256.Size {
			m.Add(field+".SecretHashes", "has one that is not a SHA-256 in 64 hex digits; no other hash can be imported")
		} else if strings.EqualFold(hash, clients.HashSecret("")) {
			m.Add(field+".SecretHashes", "has the hash of an empty secret; leave it out for a public client")
		}
		hashes = append(hashes, hex.EncodeToString(sum))
	}
	return hashes
}

// checkGrantTypes checks that this server has the grant types of client, which is c with its defaults,
// and that c has what each needs.
func (rules clientRules) checkGrantTypes(m *mistakes.List, field string, c Client, client *clients.Client) {
	for _, grantType := range client.GrantTypes {
		if !slices.Contains(rules.grantTypes, grantType) {
			m.Add(field+".GrantTypes", "%q is not one of %v; Authenticator, Providers, ClientCredentials, DeviceFlow and Enterprise switch them on",
				grantType, rules.grantTypes)
		} else if c.SelfRegistered && !slices.Contains(rules.registry.GrantTypes, grantType) {
			m.Add(field+".GrantTypes", "%q is not for a client that has registered itself", grantType)
		}
	}
	if client.May(clients.AuthorizationCode) && len(c.RedirectURIs) == 0 {
		m.Add(field+".RedirectURIs", "is required for authorization_code")
	}
	if c.Public && !client.Public {
		m.Add(field+".Public", "is only for a client without a secret or a key set")
	}
	if client.May(clients.ClientCredentials) && client.Public {
		m.Add(field+".Secrets", "client_credentials needs a secret or a key set")
	}
}
