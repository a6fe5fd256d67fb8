package sqlite

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"net/url"
	"path/filepath"
	"strings"

	driver "modernc.org/sqlite"
)

// A query runs on a reader, and a command in a transaction of the writer.
type (
	query   string
	command string
)

// All statements are declared at package level, so that Open can prepare them.
var (
	queries  []query
	commands []command
)

func newQuery(q query) query {
	queries = append(queries, q)
	return q
}

func newCommand(c command) command {
	commands = append(commands, c)
	return c
}

// A pool is a set of connections and the statements prepared for them.
type pool[S query | command] struct {
	db       *sql.DB
	prepared map[S]*sql.Stmt
}

func openPool[S query | command](ctx context.Context, f *files, size int, statements []S) (*pool[S], error) {
	db := sql.OpenDB(f)
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	p := &pool[S]{db: db, prepared: make(map[S]*sql.Stmt)}
	for _, s := range statements {
		stmt, err := db.PrepareContext(ctx, string(s))
		if err != nil {
			return nil, errors.Join(err, db.Close())
		}
		p.prepared[s] = stmt
	}
	return p, nil
}

func newConnector(path string) (sqldriver.Connector, error) {
	settings := url.Values{
		// A file that has vanished must be an error, not a new and empty store.
		"mode": {"rw"},
		// Only a transaction that asks for the write lock at its start waits for it.
		"_txlock": {"immediate"},
		"_pragma": {
			"busy_timeout(30000)", // or until the call's context ends
			"foreign_keys(on)",
			"synchronous(full)",
			"fullfsync(on)", // a plain fsync is not durable on macOS
			"journal_size_limit(16777216)",
		},
	}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: settings.Encode()}
	return driver.NewConnector(uri.String())
}

func openDB(path string, size int) (*sql.DB, error) {
	connector, err := newConnector(path)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(size)
	return db, nil
}
