package main

import (
	"os"
	"strings"
	"testing"
)

func TestEveryScenarioRuns(t *testing.T) {
	if os.Getenv("OAUTHMCP_TEST_SERVICES") == "" {
		t.Skip("OAUTHMCP_TEST_SERVICES is not set")
	}
	var table strings.Builder
	if err := runAll(&table, options{short: true}); err != nil {
		t.Fatal(err)
	}
	for store, want := range map[string]int{"| postgres |": 11, "| redis |": 10} {
		if got := strings.Count(table.String(), store); got != want {
			t.Errorf("%d rows have %s, want %d:\n%s", got, store, want, &table)
		}
	}
}
