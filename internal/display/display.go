// Package display makes text from strangers fit to be shown.
package display

import (
	"strings"
	"unicode"
)

// Name returns a name on one line, without invisible characters, and cut to a
// length that cannot push anything else off a page.
func Name(s string) string { return Text(s, 80) }

// Text returns s with single spaces, without control, bidi or other invisible
// characters, and cut to limit runes.
func Text(s string, limit int) string {
	const maxMarks = 3 // more combining marks than this paint over other lines
	var out []rune
	marks, space := 0, false
	for _, r := range s {
		switch {
		case unicode.IsSpace(r):
			space = len(out) > 0
			continue
		case !unicode.IsGraphic(r), r == unicode.ReplacementChar, r == '\u2800', // a blank braille cell
			unicode.Is(unicode.Other_Default_Ignorable_Code_Point, r):
			continue
		case unicode.IsMark(r):
			if marks++; marks > maxMarks || len(out) == 0 {
				continue
			}
		default:
			marks = 0
		}
		if space {
			out, space = append(out, ' '), false
		}
		out = append(out, r)
		if len(out) > limit {
			return string(out[:limit-1]) + "…"
		}
	}
	return string(out)
}

// ASCII returns s in the characters that OAuth allows in an error_description.
func ASCII(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '"':
			return '\''
		case r == '\\':
			return '/'
		case r == '…':
			return '~'
		case r < ' ' || r > '~':
			return '?'
		}
		return r
	}, s)
}
