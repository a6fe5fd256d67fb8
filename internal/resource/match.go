package resource

import (
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/weborigin"
)

// A Match is as much as the configuration alone says about a URL: its Resource, or the Template
// by which to resolve it, or neither.
type Match struct {
	Resource *Resource
	Template *Template
	query    Query
}

func (m Match) found() bool { return m.Resource != nil || m.Template != nil }

// address returns the canonical URL, or "" if nothing matched.
func (m Match) address() string {
	if m.Resource != nil {
		return m.Resource.ID
	}
	return m.query.URL
}

// MatchAt is [Finder.At] without the resolver.
func (f *Finder) MatchAt(host, path string) Match {
	if res := f.Only(); res != nil {
		if path == "" || path == res.Path {
			return Match{Resource: res}
		}
		return Match{}
	}
	origins := originsOf(host)
	if m := f.matchPath(origins, path); m.found() || path != "" {
		return m
	}
	return f.onlyOn(origins)
}

// originsOf returns the origins that a Host header can stand for.
func originsOf(host string) []string {
	if strings.Contains(host, "/") { // it would pass for part of a path
		return nil
	}
	return []string{weborigin.Canonical("https", host), weborigin.Canonical("http", host)}
}

func (f *Finder) matchURL(raw string) Match {
	origin, path, ok := Canonical(raw)
	if !ok {
		return Match{}
	}
	if m := f.matchAddress(origin + path); m.found() || path != "" {
		return m
	}
	return f.onlyOn([]string{origin})
}

func (f *Finder) matchPath(origins []string, path string) Match {
	for _, origin := range origins {
		if m := f.matchAddress(origin + path); m.found() {
			return m
		}
	}
	return Match{}
}

// matchAddress puts the resources that are in the configuration before any customer's.
func (f *Finder) matchAddress(address string) Match {
	if res := f.byID[address]; res != nil {
		return Match{Resource: res}
	}
	for _, t := range f.templates {
		if name, ok := t.match(address); ok {
			return Match{Template: t, query: Query{URL: address, Template: t.URL(), Name: name}}
		}
	}
	return Match{}
}

// onlyOn returns what a bare origin stands for: the one resource on it that can be named without
// a path, if there is just one.
func (f *Finder) onlyOn(origins []string) Match {
	var only Match
	for _, origin := range origins {
		for _, res := range f.byOrigin[origin] {
			if only.found() {
				return Match{}
			}
			only = Match{Resource: res}
		}
		for _, t := range f.templates {
			if t.name == segmentName {
				continue
			}
			m := f.matchAddress(origin + t.example.Path)
			if m.Template == t && only.found() {
				return Match{}
			} else if m.Template == t {
				only = m
			}
		}
	}
	return only
}
