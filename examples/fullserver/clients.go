package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// A clientEntry is one element of the file of -clients.
type clientEntry struct {
	ID           string   `json:"id"`
	Name         string   `json:"name"`
	Secret       *string  `json:"secret"`
	RedirectURIs []string `json:"redirect_uris"`
	GrantTypes   []string `json:"grant_types"`
	Scopes       []string `json:"scopes"`
	// Introspects is for tokens of /mcp, and Exchanges trades those for tokens of /archive/mcp.
	Introspects bool `json:"introspects"`
	Exchanges   bool `json:"exchanges"`
	Workload    *struct {
		Issuer  string `json:"issuer"`
		Subject string `json:"subject"`
	} `json:"workload"`
}

// addClients registers the clients in a file, and turns on what they need.
func addClients(cfg *oauthmcp.Config, path string) error {
	if path == "" {
		return nil
	}
	list, err := readJSONArray(path)
	if err != nil {
		return fmt.Errorf("-clients: %w", err)
	}
	for i, raw := range list {
		// A misspelled "secret" or "scopes" would otherwise leave the client public, or unlimited.
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.DisallowUnknownFields()
		var entry clientEntry
		if err := decoder.Decode(&entry); err != nil {
			return fmt.Errorf("-clients: %s, client %d: %w", path, i+1, err)
		}
		client := oauthmcp.Client{ID: entry.ID, Name: entry.Name, RedirectURIs: entry.RedirectURIs, GrantTypes: entry.GrantTypes, Scopes: entry.Scopes}
		if entry.Secret != nil {
			client.Secrets = []string{*entry.Secret}
		}
		if entry.Introspects {
			client.Introspects = []string{cfg.Resources[0].URL}
			// With -dpop, list only a server that verifies proofs (RFC 9449 §6.2).
			client.ChecksDPoP = true
		}
		if entry.Exchanges {
			if entry.Secret == nil { // the library would keep it for exchanges in process
				return fmt.Errorf("-clients: %s, client %d: exchanges needs a secret", path, i+1)
			}
			client.Exchanges = []oauthmcp.Exchange{{From: cfg.Resources[0].URL, To: archiveURL(cfg)}}
		}
		if w := entry.Workload; w != nil {
			client.Workload = &oauthmcp.Workload{Issuer: w.Issuer, Subject: w.Subject}
		}
		cfg.Clients = append(cfg.Clients, client)
		cfg.ClientCredentials = cfg.ClientCredentials || slices.Contains(entry.GrantTypes, "client_credentials")
	}
	return nil
}
