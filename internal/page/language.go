package page

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/language"
)

// BuiltIn lists the languages that have a file in texts.
var BuiltIn = []string{"en", "de", "es", "fr", "ja", "pt-BR", "zh-Hans"}

//go:embed texts/*.json
var textFiles embed.FS

// A key with one of these prefixes translates something of the host's own: a scope by its name, or
// the reason for a refusal by its whole text.
const (
	scopePrefix  = "scope."
	reasonPrefix = "reason."
)

// builtInTexts returns a new copy of the texts for the tag's language and script, or none.
func builtInTexts(tag language.Tag) map[string]string {
	texts := map[string]string{}
	for _, name := range BuiltIn {
		if languageAndScript(language.MustParse(name)) == languageAndScript(tag) {
			data, err := textFiles.ReadFile("texts/" + name + ".json")
			if err := errors.Join(err, json.Unmarshal(data, &texts)); err != nil {
				panic(err) // the files are embedded, and tested
			}
		}
	}
	return texts
}

var english = sync.OnceValue(func() map[string]string { return builtInTexts(language.English) })

// languageAndScript leaves out the region, and spells out the script: "zh-CN" and "zh" are both "zh-Hans".
func languageAndScript(tag language.Tag) string {
	base, _ := tag.Base()
	script, _ := tag.Script()
	return base.String() + "-" + script.String()
}

// A Language is the texts of the pages in one language. Where it lacks one, English stands in.
type Language struct {
	Tag   language.Tag
	texts map[string]string
}

// English is for the page that only developers read.
var English = &Language{Tag: language.English}

// Direction returns the value of HTML's dir attribute.
func (l *Language) Direction() string {
	script, _ := l.Tag.Script()
	if slices.Contains([]string{"Adlm", "Arab", "Hebr", "Nkoo", "Rohg", "Syrc", "Thaa"}, script.String()) {
		return "rtl"
	}
	return "ltr"
}

// Languages are those that a server offers.
type Languages struct {
	all     []*Language
	matcher language.Matcher
}

// NewLanguages checks the host's languages, of which the first is the default, and its own texts for
// them. With no tags there is only English. isScope reports whether the host may have such a scope.
func NewLanguages(tags []string, texts map[string]map[string]string, isScope func(string) bool) (*Languages, error) {
	if len(tags) == 0 {
		tags = []string{"en"}
	}
	var mistakes []error
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		if !slices.Contains(tags, name) {
			mistakes = append(mistakes, fmt.Errorf("its Texts have %q, which is not among the Languages", name))
		}
	}
	ls, parsed := &Languages{}, []language.Tag{}
	for _, name := range tags {
		tag, err := language.Parse(name)
		if err != nil || tag.IsRoot() || slices.Contains(parsed, tag) {
			mistakes = append(mistakes, fmt.Errorf("Languages has %q, which is a repeat or no BCP 47 tag", name))
			continue
		}
		l := &Language{Tag: tag, texts: builtInTexts(tag)}
		for _, key := range slices.Sorted(maps.Keys(texts[name])) {
			if err := checkText(key, texts[name][key], isScope); err != nil {
				mistakes = append(mistakes, fmt.Errorf("its Texts[%q][%q] %w", name, key, err))
			}
			l.texts[key] = texts[name][key]
		}
		if len(l.texts) == 0 {
			mistakes = append(mistakes, fmt.Errorf("Languages has %q, which is not built in and has no Texts", name))
		}
		ls.all, parsed = append(ls.all, l), append(parsed, tag)
	}
	if len(parsed) > 1 {
		ls.matcher = language.NewMatcher(parsed)
	}
	return ls, errors.Join(mistakes...)
}

// checkText demands the placeholders of the English text, so that no translation can leave out who
// is asking, or for what.
func checkText(key, text string, isScope func(string) bool) error {
	if strings.TrimSpace(text) == "" || !utf8.ValidString(text) {
		return errors.New("is empty, or not UTF-8")
	}
	scope, ofScope := strings.CutPrefix(key, scopePrefix)
	switch {
	case ofScope && !isScope(scope):
		return errors.New("is for a scope that no resource has")
	case ofScope, strings.HasPrefix(key, reasonPrefix):
		return nil
	}
	stem, form := splitPluralForm(key)
	if form != "" {
		key = stem + ".other"
	}
	original, known := english()[key]
	if !known {
		return errors.New("is not the key of a text")
	}
	got, want := placeholdersIn(text), placeholdersIn(original)
	// The form for one or two may say the number in words.
	if !slices.Equal(got, want) && (form == "" || form == "other" || len(got) > 0) {
		return fmt.Errorf("has the placeholders %v, and must have %v", got, want)
	}
	return nil
}

// Default returns the language for a browser that asks for none of them.
func (ls *Languages) Default() *Language { return ls.all[0] }

// maxPreferences bounds the work of matching.
const maxPreferences = 16

// Match returns the best language for a value of Accept-Language (RFC 9110 §12.5.4) or of ui_locales
// (OpenID Connect Core §3.1.2.1), or nil if none fits or there is no choice.
func (ls *Languages) Match(preferences string) *Language {
	if ls.matcher == nil {
		return nil
	}
	const maxSize = 32 * maxPreferences
	preferences = strings.NewReplacer(" ;", ";", "; ", ";").Replace(preferences[:min(len(preferences), maxSize)])
	items := strings.FieldsFunc(preferences, func(r rune) bool { return r == ',' || r == ' ' })
	// One that cannot be read must not spoil the rest.
	items = slices.DeleteFunc(items[:min(len(items), maxPreferences)], func(item string) bool {
		_, _, err := language.ParseAcceptLanguage(item)
		return err != nil
	})
	wanted, _, _ := language.ParseAcceptLanguage(strings.Join(items, ","))
	for _, tag := range wanted {
		// One at a time, since a matcher would answer a language that it lacks with a guess at a second one.
		if _, i, confidence := ls.matcher.Match(tag); confidence != language.No && sameLanguage(tag, ls.all[i].Tag) {
			return ls.all[i]
		}
	}
	return nil
}

func sameLanguage(a, b language.Tag) bool {
	first, _ := a.Base()
	second, _ := b.Base()
	return first == second
}
