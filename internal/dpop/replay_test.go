package dpop

import (
	"errors"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
)

// The documented size of a full cache rests on this.
func TestTheReplayCacheTakesUnderFortyBytesForAProof(t *testing.T) {
	const size = DefaultCacheSize / 8
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	c, before, expiresAt := newReplayCache(size), heap(), time.Now().Add(time.Hour)
	for held, account := 0, 0; held < size && account < size; {
		if c.add(strconv.Itoa(held), Sender{Subject: strconv.Itoa(account)}, expiresAt) == nil {
			held++
		} else {
			account++
		}
	}
	if each := (heap() - before) / size; each >= 40 {
		t.Errorf("a proof takes %d bytes", each)
	} else {
		t.Logf("%d bytes for each proof", each)
	}
	if err := c.add("one more", Sender{Subject: "another"}, expiresAt); !errors.Is(err, catalog.TooManyProofs) {
		t.Errorf("a full cache said %v", err)
	}
}

func TestAThousandBusyAccountsLeaveRoomForAnother(t *testing.T) {
	c, expiresAt, sent := newReplayCache(DefaultCacheSize/16), time.Now().Add(time.Hour), 0
	send := func(subject string) error {
		sent++
		return c.add(strconv.Itoa(sent), Sender{Subject: subject}, expiresAt)
	}
	for account := 0; account < 1000; {
		if send(strconv.Itoa(account)) != nil {
			account++
		}
	}
	for range 2 {
		if err := send("another"); err != nil {
			t.Fatal(err)
		}
	}
}

func TestHonestTrafficCanUseMostOfTheCache(t *testing.T) {
	const size, accounts = 1 << 15, 2000
	for name, tenant := range map[string]func(i int) string{
		"no tenant":   func(int) string { return "" },
		"one tenant":  func(int) string { return "acme" },
		"ten tenants": func(i int) string { return strconv.Itoa(i % 10) },
	} {
		c, expiresAt := newReplayCache(size), time.Now().Add(time.Hour)
		for i := range size * 7 / 8 {
			if err := c.add(strconv.Itoa(i), Sender{Subject: strconv.Itoa(i % accounts), Tenant: tenant(i)}, expiresAt); err != nil {
				t.Fatalf("%s: at %d of %d: %v", name, i, size, err)
			}
		}
	}
}
