package issuer

import (
	"fmt"
	"io"
	"log/slog"

	"github.com/gooauthmcp/go-oauthmcp/internal/redact"
)

// Format leaves out ClientSecret, which only JSON keeps.
func (cr Credentials) Format(f fmt.State, verb rune) {
	type plain Credentials
	cr.ClientSecret = redact.Secret(cr.ClientSecret)
	redact.Format(f, verb, plain(cr))
}

// LogValue leaves out ClientSecret, which only JSON keeps.
func (cr Credentials) LogValue() slog.Value { return redact.LogValue(cr) }

// Format leaves out the client's credentials.
func (c *Client) Format(f fmt.State, verb rune) {
	redact.Format(f, verb, struct{ Name, RedirectURL, DocumentURL string }{c.Name, c.RedirectURL, c.DocumentURL})
}

// Format prints a placeholder, since a flow holds its client's secret and its PKCE verifier.
func (*Flow) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "[flow]") }
