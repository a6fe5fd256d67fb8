package sliceset

import (
	"slices"
	"testing"
)

func TestResultsKeepTheirOrderAndArgumentsAreUnchanged(t *testing.T) {
	array := []string{"write", "read", "spare"}
	a, b := array[:2], []string{"admin", "read", "admin"}
	for name, c := range map[string]struct{ got, want []string }{
		"Union":        {Union(a, b), []string{"write", "read", "admin"}},
		"Distinct":     {Distinct(b, a), []string{"admin", "read", "write"}},
		"Intersection": {Intersection(a, b), []string{"read"}},
		"the array":    {array, []string{"write", "read", "spare"}},
	} {
		if !slices.Equal(c.got, c.want) {
			t.Errorf("%s is %q, want %q", name, c.got, c.want)
		}
	}
	if !ContainsAll(array, a) || !ContainsAll(a, nil) || ContainsAll(a, b) {
		t.Error("ContainsAll does not tell a subset from another list")
	}
}
