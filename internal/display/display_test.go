package display_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/gooauthmcp/go-oauthmcp/internal/display"
)

func TestName(t *testing.T) {
	for sent, want := range map[string]string{
		"Zoë's 笔记 🙂":                        "Zoë's 笔记 🙂",
		" a \t\r\n\u2028 b ":                "a b",
		"a\u202eb\u2066c\u200bd\x00e\xff":   "abcde",
		"\u3164\u2800\u0301":                "",
		"a" + strings.Repeat("\u0301", 100): "a\u0301\u0301\u0301",
		strings.Repeat("é", 80):             strings.Repeat("é", 80),
		strings.Repeat("é", 81):             strings.Repeat("é", 79) + "…",
	} {
		if got := display.Name(sent); got != want {
			t.Errorf("Name(%q) = %q, want %q", sent, got, want)
		}
	}
}

func TestNamesKeepTheirSpelling(t *testing.T) {
	for _, name := range []string{
		"ကျော်", "ကြောင့်", "လျှို့", "ཧཱུྃ", "שָּׁ֑ם", "Nguye\u0302\u0303n",
		"علی\u200cرضا", "PDF\u200cها", "ශ්\u200dරී", "അവന്\u200d വന്നു", "ᠬᠠᠷ\u180eᠠ",
		"👩\u200d💻", "🏳\ufe0f\u200d🌈", "👨\u200d👩\u200d👧",
	} {
		if got := display.Name(name); got != name {
			t.Errorf("Name(%+q) = %+q", name, got)
		}
	}
}

func TestJoinersAndMarksHideNothing(t *testing.T) {
	for sent, want := range map[string]string{
		"Cla\u200dude\u200c":                    "Claude",
		"\u200d\u200c ب \u200cب":                "ب ب",
		"ب\u200c\u200d\u200c\u202eب":            "ب\u200cب",
		"က" + strings.Repeat("\u102d", 50):      "က\u102d\u102d\u102d",
		"က\u102d\u102e\u1032\u1033\u1034\u1035": "က\u102d\u102e\u1032\u1033\u1034",
		"a\u0300\u0301\u0302\u0303\u0304":       "a\u0300\u0301\u0302",
		"é" + strings.Repeat("\u0301\u0903", 4): "é\u0301\u0903\u0301\u0903\u0301\u0903\u0903",
		"é" + strings.Repeat("\u0301\u200d", 9): "é" + strings.Repeat("\u0301\u200d", 3),
	} {
		if got := display.Name(sent); got != want {
			t.Errorf("Name(%+q) = %+q, want %+q", sent, got, want)
		}
	}
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{"Jotter", "a\u202e b\x00\xff", "\"\\…", "a \u0301\u0301\u0301\u0301", strings.Repeat("a ", 50), "a\u200cب\u200d\u200d \u200c"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, sent string) {
		name := display.Name(sent)
		hidden := func(r rune) bool {
			isJoiner := strings.ContainsRune("\u200c\u200d\u180e", r)
			return (unicode.In(r, unicode.C, unicode.Bidi_Control) && !isJoiner) || (unicode.IsSpace(r) && r != ' ')
		}
		if !utf8.ValidString(name) || utf8.RuneCountInString(name) > 80 || strings.ContainsFunc(name, hidden) ||
			strings.Join(strings.Fields(name), " ") != name || display.Name(name) != name {
			t.Errorf("Name(%q) = %q", sent, name)
		}
		if text := display.ASCII(sent); strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
			t.Errorf("ASCII(%q) = %q", sent, text)
		}
	})
}
