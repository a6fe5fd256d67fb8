package main

import (
	"crypto/x509"
	"fmt"
	"os"

	"github.com/gooauthmcp/go-oauthmcp/cimd"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// addPinnedDocuments uses the client metadata documents in a file in place of fetching them.
func addPinnedDocuments(cfg *oauthmcp.Config, path string) (err error) {
	if path == "" {
		return nil
	}
	if cfg.PinnedDocuments, err = loadDocuments(path); err != nil {
		return fmt.Errorf("-pinned-documents: %w", err)
	}
	return nil
}

func loadDocuments(path string) ([]cimd.Document, error) {
	list, err := readJSONArray(path)
	if err != nil {
		return nil, err
	}
	docs := make([]cimd.Document, len(list))
	for i, raw := range list {
		docs[i], err = cimd.Parse(raw)
		if err != nil {
			return nil, fmt.Errorf("%s, document %d: %w", path, i+1, err)
		}
	}
	return docs, nil
}

// addRoots trusts the certificates of a file when documents and key sets may come from loopback.
func addRoots(cfg *oauthmcp.Config, path string) (err error) {
	if path == "" || !cfg.Network.AllowLoopback {
		return nil
	}
	if cfg.Network.RootCAs, err = loadRoots(path); err != nil {
		return fmt.Errorf("SSL_CERT_FILE: %w", err)
	}
	return nil
}

// loadRoots adds a file to the system's roots. Go itself ignores SSL_CERT_FILE on some systems, and
// a bad one on all.
func loadRoots(path string) (*x509.CertPool, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	added := roots.AppendCertsFromPEM(data)
	if !added {
		return nil, fmt.Errorf("%s has no PEM certificate", path)
	}
	return roots, nil
}
