package main

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
	goredis "github.com/redis/go-redis/v9"

	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
	"github.com/gooauthmcp/go-oauthmcp/storage/postgres"
	"github.com/gooauthmcp/go-oauthmcp/storage/redis"
	"github.com/gooauthmcp/go-oauthmcp/storage/sqlite"
)

type fullStore interface {
	storage.Store
	storage.Directory
}

func openStore(ctx context.Context, address string) (store fullStore, closeStore func(), err error) {
	switch scheme, rest, _ := strings.Cut(address, ":"); scheme {
	case "memory":
		if rest == "" { // a path here would look as if something were saved
			return memory.New(), func() {}, nil
		}
	case "sqlite":
		s, err := sqlite.Open(ctx, rest)
		if err != nil {
			return nil, nil, err
		}
		return s, func() { s.Close() }, nil
	case "postgres", "postgresql":
		pool, err := pgxpool.New(ctx, address)
		if err != nil {
			return nil, nil, err
		}
		s, err := postgres.New(ctx, pool, postgres.Options{})
		if err != nil {
			pool.Close()
			return nil, nil, err
		}
		return s, func() { s.Close(); pool.Close() }, nil
	case "redis", "rediss":
		options, err := goredis.ParseURL(address)
		if urlErr, ok := errors.AsType[*url.Error](err); ok {
			return nil, nil, urlErr.Err // without the address, which may hold a password
		}
		if err != nil {
			return nil, nil, err
		}
		options.ContextTimeoutEnabled = true
		client := goredis.NewClient(options)
		s, err := redis.New(ctx, client, redis.Options{})
		if err != nil {
			client.Close()
			return nil, nil, err
		}
		return s, func() { client.Close() }, nil
	}
	return nil, nil, errors.New("must be memory:, sqlite:PATH, postgres://... or redis://")
}
