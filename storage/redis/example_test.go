package redis_test

import (
	"context"
	"log"

	goredis "github.com/redis/go-redis/v9"

	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/redis"
)

var store storage.Store // For oauthmcp.Config.

func ExampleNew() {
	client := goredis.NewClient(&goredis.Options{Addr: "localhost:6379"})

	var err error
	store, err = redis.New(context.Background(), client, redis.Options{})
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleNew_cluster() {
	client := goredis.NewClusterClient(&goredis.ClusterOptions{
		Addrs: []string{"localhost:7000", "localhost:7001", "localhost:7002"},
	})

	var err error
	store, err = redis.New(context.Background(), client, redis.Options{KeyPrefix: "notes:oauth:"})
	if err != nil {
		log.Fatal(err)
	}
}

// A managed service keeps its data by other means than the append-only file, and hides its settings.
func ExampleNew_managed() {
	client := goredis.NewClient(&goredis.Options{Addr: "redis.example.com:6379"})

	var err error
	store, err = redis.New(context.Background(), client, redis.Options{AssumeDurable: true})
	if err != nil {
		log.Fatal(err)
	}
}
