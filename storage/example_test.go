package storage_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// Two replicas have read version 1 of a grant, and both try to write version 2.
func ExampleGrantStore() {
	ctx := context.Background()
	var grants storage.GrantStore = memory.New() // or any other store

	grant := storage.Grant{
		Key:     storage.Key{Issuer: "https://mcp.example.com", ID: "9f86d081"},
		Version: 1, ExpiresAt: time.Now().Add(time.Hour), Data: []byte("sealed"),
	}
	if err := grants.CreateGrant(ctx, grant, nil); err != nil {
		panic(err)
	}

	grant.Version = 2
	for range 2 {
		switch err := grants.SwapGrant(ctx, grant); {
		case err == nil:
			fmt.Println("written")
		case errors.Is(err, storage.ErrConflict), errors.Is(err, storage.ErrNotFound):
			fmt.Println("refused")
		default:
			fmt.Println("an outage")
		}
	}
	// Output:
	// written
	// refused
}
