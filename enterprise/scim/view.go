package scim

import (
	"net/url"
	"slices"
	"strings"
)

// A view is the attributes and excludedAttributes of a request (RFC 7644,
// section 3.9). Each is a chain of names in lower case, from the outermost.
type view struct {
	only, except [][]string
}

func parseView(t *resourceType, rawQuery string) (v view, err error) {
	// A query that is only partly understood could lose its filter, and a provider
	// would take the first user in the answer for the person it asked about.
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return v, badRequest(invalidSyntax, "The URL's query is malformed: %v.", err)
	}
	v.only, err = parseChains(t, parameter(query, "attributes"))
	if err != nil {
		return v, err
	}
	v.except, err = parseChains(t, parameter(query, "excludedAttributes"))
	return v, err
}

// parameter is like query.Get, but ignores the case of the name.
func parameter(query url.Values, name string) string {
	for key := range query {
		if strings.EqualFold(key, name) {
			return query.Get(key)
		}
	}
	return ""
}

func parseChains(t *resourceType, list string) ([][]string, error) {
	var chains [][]string
	paths := parser{typ: t}
	for text := range strings.FieldsFuncSeq(strings.ToLower(list), func(r rune) bool { return r == ',' }) {
		if len(chains) == maxViewPaths {
			return nil, badRequest(invalidValue, "A request may name at most %d attributes.", maxViewPaths)
		}
		p, err := paths.parsePath(text)
		if err != nil {
			return nil, err
		}
		chain := []string{strings.ToLower(p.extension), p.name, p.sub}
		chains = append(chains, slices.DeleteFunc(chain, func(name string) bool { return name == "" }))
	}
	return chains, nil
}

// below returns what the chains say about the parts of key, and whether one of
// them names it whole.
func below(chains [][]string, key string) (parts [][]string, whole bool) {
	for _, chain := range chains {
		if chain[0] == key {
			if len(chain) == 1 {
				return nil, true
			}
			parts = append(parts, chain[1:])
		}
	}
	return parts, false
}

// enter returns the view of an attribute's parts, and whether it shows at all.
func (v view) enter(key string) (inner view, shown bool) {
	only, wanted := below(v.only, key)
	except, excluded := below(v.except, key)
	return view{only, except}, !excluded && (v.only == nil || wanted || only != nil)
}

// apply returns the part of value that the view shows.
func (v view) apply(value any) any {
	if v.only == nil && v.except == nil {
		return value
	}
	switch value := value.(type) {
	case object:
		shown := object{}
		for key, f := range value {
			if inner, ok := v.enter(key); ok {
				shown.set(f.name, inner.apply(f.value))
			}
		}
		return shown
	case []any:
		shown := make([]any, len(value))
		for i, item := range value {
			shown[i] = v.apply(item)
		}
		return shown
	}
	return value
}
