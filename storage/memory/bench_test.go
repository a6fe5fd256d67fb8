package memory_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// Run it with -cpu 1,2 to see how gets scale.
func BenchmarkGetGrant(b *testing.B) {
	s, keys := memory.New(), make([]storage.Key, 20_000)
	for n := range keys {
		keys[n] = key(n)
		createGrant(b, s, n)
	}
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for n := rand.IntN(len(keys)); pb.Next(); n++ {
			if _, err := s.GetGrant(context.Background(), keys[n%len(keys)]); err != nil {
				b.Error(err)
			}
		}
	})
}

func BenchmarkOneLargeIndex(b *testing.B) {
	s, count := memory.New(), 0
	for _, size := range []int{100_000, 1_000_000} {
		for ; count < size; count++ {
			createGrant(b, s, count)
		}
		b.Run(fmt.Sprint("delete+create/", size), func(b *testing.B) {
			for b.Loop() {
				n := rand.IntN(size)
				expect.NoError(b, s.DeleteGrant(b.Context(), key(n)))
				createGrant(b, s, n)
			}
		})
		b.Run(fmt.Sprint("page/", size), func(b *testing.B) {
			q := storage.GrantQuery{Issuer: testIssuer, Index: sharedIndex, Limit: 100}
			for b.Loop() {
				page, err := s.ListGrants(b.Context(), q)
				expect.NoError(b, err)
				q.Cursor = page.Next
			}
		})
	}
}
