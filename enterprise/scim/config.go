package scim

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/issuer"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// Config describes a handler. All but Logger and Timeout are required, and
// Issuer, Tenants and Directory must be the ones that the server has.
type Config struct {
	// Issuer is the authorization server's issuer.
	Issuer string
	// BaseURL is the handler's public address, such as
	// "https://mcp.example.com/scim/v2/". Requests must arrive with its path.
	BaseURL   string
	Tenants   enterprise.TenantResolver
	Directory storage.Directory
	// Revoker is the server.
	Revoker enterprise.Revoker
	// Logger gets each change and each outage; slog.Default() if nil.
	Logger *slog.Logger
	// Timeout bounds each call to Tenants, Directory and Revoker; 5 s if zero.
	Timeout time.Duration
}

// NewHandler returns the handler to mount at the path of c.BaseURL. It reports
// every mistake in c at once.
func NewHandler(c Config) (http.Handler, error) {
	c.Issuer = strings.TrimRight(c.Issuer, "/") // as the server does
	c.BaseURL = strings.TrimSuffix(c.BaseURL, "/") + "/"
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.Timeout = cmp.Or(c.Timeout, 5*time.Second)
	if err := c.validate(); err != nil {
		return nil, err
	}
	base, err := url.Parse(c.BaseURL)
	if err != nil {
		return nil, fmt.Errorf("scim: Config.BaseURL: %w", err)
	}
	return &handler{config: c, basePath: base.Path, largeBodies: largeBodies{byTenant: map[string]int{}}}, nil
}

func (c Config) validate() error {
	var errs []error
	fail := func(field, cause string) { errs = append(errs, fmt.Errorf("scim: Config.%s %s", field, cause)) }
	checkURL := func(field, raw string) {
		if _, err := issuer.Parse(raw); err != nil {
			fail(field, strings.TrimPrefix(err.Error(), "issuer: identifier "))
		}
	}
	checkURL("Issuer", c.Issuer)
	checkURL("BaseURL", strings.TrimSuffix(c.BaseURL, "/"))
	if len(c.Issuer) > storage.MaxIssuerSize {
		fail("Issuer", fmt.Sprintf("is longer than %d bytes", storage.MaxIssuerSize))
	}
	if c.Tenants == nil {
		fail("Tenants", "is required: use the server's resolver")
	}
	if c.Directory == nil {
		fail("Directory", "is required: use the server's directory")
	}
	if c.Revoker == nil {
		fail("Revoker", "is required: use the server")
	}
	if server, ok := c.Revoker.(interface{ Issuer() string }); ok && server.Issuer() != c.Issuer {
		fail("Issuer", fmt.Sprintf("is %q, so the server would find nobody in the directory: use its own, %q", c.Issuer, server.Issuer()))
	}
	if c.Timeout < 0 {
		fail("Timeout", "must not be negative")
	}
	return errors.Join(errs...)
}
