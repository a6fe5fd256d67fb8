// Package page holds the built-in pages, and their texts in each language. They need no script and no outside asset.
package page

import (
	"embed"
	"html/template"
	"io"
	"strings"
	"time"
)

var (
	//go:embed *.html
	files embed.FS
	//go:embed style.css
	style string

	templates = template.Must(template.New("").Funcs(template.FuncMap{
		// A verified redirect may have a custom scheme, which html/template would blank out.
		"verifiedURL": func(address string) template.URL { return template.URL(address) },
		"list":        func(items []string) string { return strings.Join(items, ", ") },
		"timestamp":   func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	}).ParseFS(files, "*.html"))
)

// A frame is what every template is given.
type frame struct {
	*Language
	Brand Brand
	Page  any
}

// With returns the frame for a template that shows one part of the page.
func (f frame) With(part any) frame { return frame{f.Language, f.Brand, part} }

// Render writes the page with that name.
func Render[T any](b Brand, l *Language, w io.Writer, name string, view T) error {
	return templates.ExecuteTemplate(w, name+".html", frame{l, b, view})
}
