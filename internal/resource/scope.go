package resource

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/mistakes"
	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
	"github.com/gooauthmcp/go-oauthmcp/internal/token"
)

// A Scope is a permission, as in oauthmcp.Scope.
type Scope struct {
	Name, Description string
	Default, Optional bool
	Implies           []string
	CheckedByHandler  bool
	Retired           bool
}

// A ScopeSet is one resource's scopes. Every list that it returns is in the order of
// the configuration, and holds all that its members imply; a list to offer leaves out the retired.
type ScopeSet struct {
	All []Scope
	// Defaults are for a client that asks for no scope that exists.
	Names, Defaults []string
	// Offered are those that are not retired. Obtainable adds the retired ones that they imply.
	Offered, Obtainable []string
	// checked are those that a rule or a handler looks for.
	checked []string
	// covers maps each scope to itself and to all that it implies, however indirectly.
	covers map[string][]string
}

func newScopeSet(m *mistakes.List, field string, scopes []Scope) ScopeSet {
	set := ScopeSet{All: slices.Clone(scopes), covers: map[string][]string{}}
	implies, size := map[string][]string{}, 0
	for i, scope := range scopes {
		if _, repeat := implies[scope.Name]; repeat || !oauthclient.IsScope(scope.Name) || scope.Name == "offline_access" {
			m.Add(fmt.Sprintf("%s[%d].Name", field, i),
				"%q must be unique, printable ASCII without spaces, quotes or backslashes, and not offline_access", scope.Name)
		}
		set.Names = append(set.Names, scope.Name)
		if !scope.Retired {
			set.Offered = append(set.Offered, scope.Name)
		}
		if scope.Default {
			set.Defaults = append(set.Defaults, scope.Name)
		}
		implies[scope.Name], size = scope.Implies, size+len(scope.Name)+1
	}
	for name := range implies {
		covered := []string{name}
		for i := 0; i < len(covered); i++ {
			covered = sliceset.Union(covered, implies[covered[i]])
		}
		set.covers[name] = covered
	}
	for i, scope := range scopes {
		set.checkKnown(m, fmt.Sprintf("%s[%d].Implies", field, i), scope.Implies)
	}
	checkRetired(m, field, scopes)
	set.Defaults, set.Obtainable = set.OnlyOffered(set.Known(set.Defaults)), set.Known(set.Offered)
	if len(scopes) > 0 && len(set.Defaults) == 0 {
		m.Add(field, "has no default; set Default on the scopes that basic use needs")
	}
	if size > token.MaxScopeSize {
		m.Add(field, "has names of %d bytes in all; the limit is %d", size, token.MaxScopeSize)
	}
	return set
}

func (set *ScopeSet) checkKnown(m *mistakes.List, field string, names []string) {
	for _, name := range names {
		if set.covers[name] == nil {
			m.Add(field, "%q is not one of the resource's Scopes", name)
		}
	}
}

// checkEnforced refuses a scope that a person could withhold to no effect, given those that
// the rules name.
func (set *ScopeSet) checkEnforced(m *mistakes.List, field string, named []string) {
	for _, scope := range set.All {
		if scope.CheckedByHandler {
			named = sliceset.Union(named, []string{scope.Name})
		}
	}
	set.checked = named
	// A rule that still names a retired scope does not enforce the one that replaces it.
	needed := sliceset.Union(set.Known(set.OnlyOffered(named)), named)
	// Clients get the defaults without asking, so implying one of them sets no scope apart.
	setsApart := func(name string) bool { return slices.Contains(needed, name) && !slices.Contains(set.Defaults, name) }
	for i, scope := range set.All {
		if !scope.Retired && !slices.Contains(set.Defaults, scope.Name) && !slices.ContainsFunc(set.covers[scope.Name], setsApart) {
			m.Add(fmt.Sprintf("%s[%d]", field, i), "no rule needs %q, so a token without it could make every call; "+
				"name it in Rules or, if your handlers check it, set CheckedByHandler", scope.Name)
		}
	}
}

// Known drops the names that are not scopes here, and adds those that the rest imply.
func (set *ScopeSet) Known(names []string) []string {
	var out []string
	for _, scope := range set.All {
		if slices.ContainsFunc(names, func(name string) bool { return slices.Contains(set.covers[name], scope.Name) }) {
			out = append(out, scope.Name)
		}
	}
	return out
}

// Parse is [ScopeSet.Known] for a scope parameter, whose names have spaces between them.
func (set *ScopeSet) Parse(scope string) []string { return set.Known(strings.Fields(scope)) }

// Describe returns scopes in words, which translate may replace.
func (set *ScopeSet) Describe(names []string, translate func(name, words string) string) (words []string) {
	for _, scope := range set.All {
		if slices.Contains(names, scope.Name) {
			words = append(words, translate(scope.Name, cmp.Or(scope.Description, scope.Name)))
		}
	}
	return words
}

// Within keeps the scopes that limit covers.
func (set *ScopeSet) Within(scopes, limit []string) []string {
	return sliceset.Intersection(scopes, set.Known(limit))
}

// ForClient applies a client's Scopes, where empty means no limit.
func (set *ScopeSet) ForClient(scopes, clientScopes []string) []string {
	if len(clientScopes) == 0 {
		return scopes
	}
	return set.Within(scopes, clientScopes)
}

// Choose returns what a client gets for asking: the scopes that it may have or, if
// none is left, the defaults (RFC 6749 §3.3). For a retired scope it gets what that implies.
func (set *ScopeSet) Choose(requested string, clientScopes []string) ([]string, error) {
	scopes := set.ForClient(set.OnlyOffered(set.Parse(requested)), clientScopes)
	if len(scopes) == 0 {
		scopes = set.ForClient(set.Defaults, clientScopes)
	}
	return set.NonEmpty(scopes)
}

// NonEmpty refuses a token without scopes, unless the resource has none.
func (set *ScopeSet) NonEmpty(scopes []string) ([]string, error) {
	if len(scopes) == 0 && len(set.All) > 0 {
		return nil, catalog.InvalidScope
	}
	return scopes, nil
}

// LostAll reports whether a grant or a token that had the given scope has none left, on a
// resource that uses scopes.
func (set *ScopeSet) LostAll(had string, left []string) bool {
	return len(left) == 0 && had != "" && len(set.All) > 0
}

// Implies reports whether one scope brings another with it, however indirectly.
func (set *ScopeSet) Implies(name, other string) bool {
	return name != other && slices.Contains(set.covers[name], other)
}
