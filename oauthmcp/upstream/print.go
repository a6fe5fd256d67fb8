package upstream

import (
	"fmt"
	"log/slog"

	"github.com/gooauthmcp/go-oauthmcp/internal/redact"
)

// Format leaves out ClientSecret.
func (a App) Format(f fmt.State, verb rune) {
	type plain App
	a.ClientSecret = redact.Secret(a.ClientSecret)
	redact.Format(f, verb, plain(a))
}

// LogValue leaves out ClientSecret.
func (a App) LogValue() slog.Value { return redact.LogValue(a) }

// Format leaves out ClientSecret.
func (c OIDCConfig) Format(f fmt.State, verb rune) {
	type plain OIDCConfig
	c.ClientSecret = redact.Secret(c.ClientSecret)
	redact.Format(f, verb, plain(c))
}

// LogValue leaves out ClientSecret.
func (c OIDCConfig) LogValue() slog.Value { return redact.LogValue(c) }

// Format leaves out ClientSecret.
func (c OAuthConfig) Format(f fmt.State, verb rune) {
	type plain OAuthConfig
	c.ClientSecret = redact.Secret(c.ClientSecret)
	redact.Format(f, verb, plain(c))
}

// LogValue leaves out ClientSecret.
func (c OAuthConfig) LogValue() slog.Value { return redact.LogValue(c) }

// Format prints a provider as its description, which has no secret.
func (b base) Format(f fmt.State, verb rune) { redact.Format(f, verb, b.info) }
