package resource

import (
	"fmt"
	"slices"

	"github.com/gooauthmcp/go-oauthmcp/internal/mistakes"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
)

// A retired scope counts wherever a credential or a limit names it, with all that it implies. No
// document, challenge or consent page names it, and a new grant has it only if an offered scope
// implies it.

// OnlyOffered drops the names that are retired or unknown.
func (set *ScopeSet) OnlyOffered(names []string) []string {
	return sliceset.Intersection(names, set.Offered)
}

// ToAskFor returns what a client should request to get these scopes. For a retired one that is the
// narrowest offered scope that implies it, or nothing.
func (set *ScopeSet) ToAskFor(names []string) []string {
	asked := set.OnlyOffered(names)
	for _, name := range names {
		if set.isCovered(name, asked) {
			continue
		}
		wider := slices.DeleteFunc(slices.Clone(set.Offered), func(offered string) bool { return !set.Implies(offered, name) })
		if len(wider) > 0 {
			asked = append(asked, slices.MinFunc(wider, func(a, b string) int { return len(set.covers[a]) - len(set.covers[b]) }))
		}
	}
	return asked
}

// Effective returns held scopes as a list should show them. It leaves out a retired one that nothing
// checks any more, or that an offered one among them implies.
func (set *ScopeSet) Effective(held []string) []string {
	offered := set.OnlyOffered(held)
	return slices.DeleteFunc(slices.Clone(held), func(name string) bool {
		return !slices.Contains(offered, name) && (!slices.Contains(set.checked, name) || set.isCovered(name, offered))
	})
}

func (set *ScopeSet) isCovered(name string, by []string) bool {
	return slices.ContainsFunc(by, func(other string) bool { return slices.Contains(set.covers[other], name) })
}

// checkObtainable refuses the scopes of a default rule that no new grant could meet.
func (set *ScopeSet) checkObtainable(m *mistakes.List, field string, names []string) {
	for _, name := range names {
		if set.covers[name] != nil && !slices.Contains(set.Obtainable, name) {
			m.Add(field, "needs %q, which is Retired, so no new connection would work; name the scope that replaces it", name)
		}
	}
}

func checkRetired(m *mistakes.List, field string, scopes []Scope) {
	for i, scope := range scopes {
		if scope.Retired && scope.Default {
			m.Add(fmt.Sprintf("%s[%d]", field, i), "%q is Retired, so it cannot be a Default; move that to the scope that replaces it", scope.Name)
		}
	}
}

// OfferedScopes returns every scope that some resource or template offers.
func (f *Finder) OfferedScopes() []string {
	return f.unionOf(func(res *Resource) []string { return res.Scopes.Offered })
}
