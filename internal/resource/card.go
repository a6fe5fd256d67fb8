package resource

import (
	"cmp"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gooauthmcp/go-oauthmcp/internal/mistakes"
)

// A Card is what a server card says, as in oauthmcp.ServerCard.
type Card struct{ Name, Version, Description string }

var (
	cardName       = regexp.MustCompile(`^[a-zA-Z0-9.-]+/[a-zA-Z0-9._-]+$`)
	notInCardNames = regexp.MustCompile(`[^a-zA-Z0-9.-]+`)
)

func (c Card) withDefaults(m *mistakes.List, field string, res *Resource) Card {
	if c.Name != "" && !cardName.MatchString(c.Name) {
		m.Add(field+".Name", "%q must be like com.example/notes", c.Name)
	}
	if utf8.RuneCountInString(c.Description) > 100 {
		m.Add(field+".Description", "must have at most 100 characters")
	}
	host := (&url.URL{Host: res.Host()}).Hostname()
	if _, err := netip.ParseAddr(host); err != nil {
		labels := strings.Split(host, ".")
		slices.Reverse(labels)
		host = strings.Join(labels, ".")
	}
	slug := func(s string) string { return notInCardNames.ReplaceAllString(s, "-") }
	name := []rune(res.Name)
	return Card{
		Name:        cmp.Or(c.Name, slug(host)+"/"+slug(cmp.Or(strings.TrimPrefix(res.Path, "/"), "mcp"))),
		Version:     cmp.Or(c.Version, "0.0.0"),
		Description: cmp.Or(c.Description, string(name[:min(len(name), 100)])),
	}
}
