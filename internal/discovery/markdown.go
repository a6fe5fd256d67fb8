package discovery

import (
	"regexp"
	"strings"
)

// markdownSyntax matches what can begin or end a construct inside a line, in CommonMark or in
// GitHub's dialect.
var markdownSyntax = regexp.MustCompile("[\\\\`*_\\[\\]<>&#~|$]")

// markdownText returns s on one line, as Markdown that shows it literally (CommonMark §2.4).
func markdownText(s string) string {
	return markdownSyntax.ReplaceAllString(strings.Join(strings.Fields(s), " "), `\$0`)
}

// markdownCode returns a code span of s, which is one word. Backslashes do not work there, so
// the fence is longer than any in s (CommonMark §6.1).
func markdownCode(s string) string {
	fence := "`"
	for strings.Contains(s, fence) {
		fence += "`"
	}
	if fence != "`" {
		s = " " + s + " "
	}
	return fence + s + fence
}

// markdownURL returns a URL that reads the same rendered or not, so it has no backslashes.
func markdownURL(s string) string {
	if markdownSyntax.MatchString(s) {
		return markdownCode(s)
	}
	return s
}
