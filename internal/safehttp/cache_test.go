package safehttp

import (
	"context"
	"strconv"
	"testing"
)

func TestBothPartsOfACacheAgreeAndAreBounded(t *testing.T) {
	const room = 100
	stranger, customer := t.Context(), WithReserve(t.Context())
	c := NewCache(room, func(string, int) uint32 { return 1 })
	expect := func(want int) {
		t.Helper()
		for _, ctx := range []context.Context{stranger, customer} {
			if got, _ := c.Get(ctx, "key"); got != want {
				t.Errorf("got %d, want %d", got, want)
			}
		}
	}
	for i, ctx := range []context.Context{stranger, customer, stranger} {
		c.Set(ctx, "key", i+1)
		expect(i + 1)
	}
	c.Delete("key")
	expect(0)

	for i := range 10 * room {
		c.Set(stranger, "a"+strconv.Itoa(i), i)
		c.Set(customer, "b"+strconv.Itoa(i), i)
	}
	if c.Len() != 2*room {
		t.Errorf("%d entries, want %d", c.Len(), 2*room)
	}
}
