package resource

import (
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

// uriReadings are the ways in which a handler might read a URI before it looks it up: as
// it was sent, as a URL, and as a file's name. A call has to meet the rule for each.
var uriReadings = [...]func(uri string) string{
	func(uri string) string { return uri },
	func(uri string) string {
		if end := strings.IndexAny(uri, "?#"); end >= 0 {
			uri = uri[:end]
		}
		return normalizeURI(uri)
	},
	normalizeURI,
}

// uriRules are Rules.Resources, under each of the readings.
type uriRules [len(uriReadings)][]uriRule

type uriRule struct {
	pattern  string
	isPrefix bool
	need     Requirement
}

func newURIRules(byKey map[string]Requirement) (rules uriRules) {
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		pattern, isPrefix := strings.CutSuffix(key, "*")
		for i, read := range uriReadings {
			rules[i] = append(rules[i], uriRule{read(pattern), isPrefix, byKey[key]})
		}
	}
	return rules
}

func (rules *uriRules) need(uri string, fallback Requirement) Requirement {
	if len(rules[0]) == 0 {
		return fallback
	}
	need := Requirement{Public: true}
	for i, read := range uriReadings {
		text := read(uri)
		need = need.And(closestRule(rules[i], text, fallback))
		// A handler may also ignore a final slash.
		if bare, ok := strings.CutSuffix(text, "/"); ok {
			need = need.And(exactRule(rules[i], bare))
		} else {
			need = need.And(exactRule(rules[i], text+"/"))
		}
	}
	return need
}

// closestRule returns the exact rule or else the longest prefix's. Keys that differ may
// read alike, and then all apply.
func closestRule(rules []uriRule, uri string, fallback Requirement) Requirement {
	need, best := fallback, -1
	for _, r := range rules {
		length := len(r.pattern)
		if !r.isPrefix && uri == r.pattern {
			length++
		} else if !r.isPrefix || !strings.HasPrefix(uri, r.pattern) {
			continue
		}
		if length > best {
			need, best = r.need, length
		} else if length == best {
			need = need.And(r.need)
		}
	}
	return need
}

// exactRule needs nothing if no rule names this very URI.
func exactRule(rules []uriRule, uri string) Requirement {
	need := Requirement{Public: true}
	for _, r := range rules {
		if !r.isPrefix && r.pattern == uri {
			need = need.And(r.need)
		}
	}
	return need
}

var escapedByte = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)

// normalizeURI returns a URI without escapes, dot segments, doubled slashes or capitals.
func normalizeURI(uri string) string {
	uri = escapedByte.ReplaceAllStringFunc(uri, func(escape string) string {
		decoded, _ := url.PathUnescape(escape)
		return decoded
	})
	uri = strings.ToLower(strings.ReplaceAll(uri, `\`, "/"))
	scheme, rest, ok := strings.Cut(uri, ":")
	if !ok {
		return uri
	}
	cleaned := path.Clean("/" + rest)
	if strings.HasSuffix(rest, "/") && cleaned != "/" {
		cleaned += "/"
	}
	return scheme + ":" + cleaned
}
