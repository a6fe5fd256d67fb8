package bench

import (
	"context"
	"net"
	"slices"
	"strconv"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// A remote is a store behind a proxy, which adds no delay until moveAway.
type remote struct {
	store   storage.Store
	network proxy
	ping    func(context.Context) error
}

func remotePostgres(b *testing.B) remote {
	config := postgresConfig(b)
	conn := config.ConnConfig
	network := startProxy(b, net.JoinHostPort(conn.Host, strconv.Itoa(int(conn.Port))))
	address, err := net.ResolveTCPAddr("tcp", network.address)
	expect.NoError(b, err)
	conn.Host, conn.Port, conn.Fallbacks = address.IP.String(), uint16(address.Port), nil
	store, pool := openPostgres(b, config)
	return remote{store, network, pool.Ping}
}

func remoteRedis(b *testing.B) remote {
	r, _ := openRemoteRedis(b, "OAUTHMCP_TEST_REDIS")
	return r
}

func openRemoteRedis(b *testing.B, variable string) (remote, *goredis.Client) {
	options := redisOptions(b, variable)
	network := startProxy(b, options.Addr)
	options.Addr = network.address
	store, client := openRedis(b, options)
	return remote{store, network, func(ctx context.Context) error { return client.Ping(ctx).Err() }}, client
}

// moveAway makes a ping take roundTrip until the benchmark ends, of which the proxy's own work is
// a part. It returns what a ping then takes.
func (r remote) moveAway(b *testing.B, roundTrip time.Duration) time.Duration {
	b.Cleanup(func() { r.network.setRoundTrip(b, 0) })
	r.network.setRoundTrip(b, roundTrip)
	excess := r.medianPing(b) - roundTrip
	// A busy machine must not make the network seem short.
	r.network.setRoundTrip(b, roundTrip-min(excess, roundTrip/4))
	return r.medianPing(b)
}

func (r remote) medianPing(b *testing.B) time.Duration {
	times := make([]time.Duration, size(101, 3))
	for i := range times {
		began := time.Now()
		expect.NoError(b, r.ping(b.Context()))
		times[i] = time.Since(began)
	}
	slices.Sort(times)
	return times[len(times)/2]
}
