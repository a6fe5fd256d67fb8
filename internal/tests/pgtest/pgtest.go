// Package pgtest gives a test a part of the test PostgreSQL server, for a program that takes a URL.
package pgtest

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

// A Schema is a new and empty schema, which is dropped when the test ends.
type Schema struct {
	// URL leads to the schema, and so does Conn.
	URL  string
	Conn *pgx.Conn

	t testing.TB
}

// NewSchema skips the test unless OAUTHMCP_TEST_POSTGRES is set.
func NewSchema(t testing.TB) *Schema {
	t.Helper()
	url, name := expect.Env(t, "OAUTHMCP_TEST_POSTGRES"), "test_"+strings.ToLower(rand.Text())
	separator := "?"
	if strings.Contains(url, "?") {
		separator = "&"
	}
	s := &Schema{URL: url + separator + "search_path=" + name, t: t}
	var err error
	if s.Conn, err = pgx.Connect(t.Context(), s.URL); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		defer s.Conn.Close(context.Background())
		s.Exec("DROP SCHEMA " + name + " CASCADE")
	})
	s.Exec("CREATE SCHEMA " + name)
	return s
}

// Exec runs statements that must succeed.
func (s *Schema) Exec(statements string) {
	s.t.Helper()
	if _, err := s.Conn.Exec(context.Background(), statements); err != nil {
		s.t.Fatal(err)
	}
}

// Strings returns the one column of a query's rows.
func (s *Schema) Strings(query string) []string {
	s.t.Helper()
	rows, _ := s.Conn.Query(s.t.Context(), query) // CollectRows returns the error
	all, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		s.t.Fatal(err)
	}
	return all
}
