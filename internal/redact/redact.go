// Package redact helps a type that holds a secret to print without it.
package redact

import (
	"fmt"
	"log/slog"
)

// Secret returns a placeholder for a secret that is set.
func Secret(s string) string {
	if s == "" {
		return ""
	}
	return "[secret]"
}

// Secrets returns a placeholder for each of a list.
func Secrets(list []string) (placeholders []string) {
	for _, s := range list {
		placeholders = append(placeholders, Secret(s))
	}
	return placeholders
}

// Format prints v, a copy without secrets or methods, as the caller of a Format method asked.
func Format(f fmt.State, verb rune, v any) { _, _ = fmt.Fprintf(f, fmt.FormatString(f, verb), v) }

// LogValue logs v as it prints. A JSON handler would otherwise encode its fields.
func LogValue(v fmt.Formatter) slog.Value { return slog.StringValue(fmt.Sprintf("%+v", v)) }
