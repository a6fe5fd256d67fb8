// Package display makes text from strangers fit to be shown.
package display

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Name returns a name on one line, without invisible characters, and cut to a
// length that cannot push anything else off a page.
func Name(s string) string { return Text(s, 80) }

// Text returns s with single spaces, without control, bidi or other invisible
// characters that its spelling does not need, and cut to limit runes.
func Text(s string, limit int) string {
	var out, stacked []rune
	space := false
	for i, r := range s {
		switch {
		case unicode.IsSpace(r):
			space = len(out) > 0
			continue
		case isJoiner(r):
			next, _ := utf8.DecodeRuneInString(s[i+utf8.RuneLen(r):])
			if space || len(out) == 0 || !joins(out[len(out)-1], next) {
				continue
			}
		case !unicode.IsGraphic(r), r == unicode.ReplacementChar, r == '\u2800', // a blank braille cell
			unicode.Is(unicode.Other_Default_Ignorable_Code_Point, r):
			continue
		case !unicode.IsMark(r):
			stacked = stacked[:0]
		case len(out) == 0:
			continue
		case !unicode.Is(unicode.Mc, r): // a spacing mark stands beside its letter
			if !mayStack(r, stacked) {
				continue
			}
			stacked = append(stacked, r)
		}
		if space {
			out, space = append(out, ' '), false
		}
		out = append(out, r)
		if len(out) > limit {
			return strings.TrimRightFunc(string(out[:limit-1]), isJoiner) + "…"
		}
	}
	return string(out)
}

// isJoiner reports whether r is invisible but shapes its neighbours: the zero width non-joiner
// and joiner (The Unicode Standard §23.2), or the Mongolian vowel separator.
func isJoiner(r rune) bool { return r == '\u200c' || r == '\u200d' || r == '\u180e' }

// joins reports whether a joiner between two characters can be part of a spelling. After ASCII
// it is so only before a Persian suffix.
func joins(before, after rune) bool {
	isSuffix := unicode.IsLetter(after) && unicode.Is(unicode.Arabic, after)
	return !isJoiner(before) && (before > unicode.MaxASCII || isSuffix)
}

// mayStack reports whether a letter that has the stacked marks has room for another. Too many
// paint over other lines, but a few scripts spell with up to five different ones.
func mayStack(mark rune, stacked []rune) bool {
	if unicode.In(mark, unicode.Myanmar, unicode.Tibetan, unicode.Khmer, unicode.Tai_Tham, unicode.Hebrew) &&
		!slices.Contains(stacked, mark) {
		return len(stacked) < 5
	}
	return len(stacked) < 3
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
