package outside

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/gooauthmcp/go-oauthmcp/internal/jwks"
)

// Check returns an error for each issuer whose tokens could not be verified now.
func (is Issuers) Check(ctx context.Context) error {
	var failures []error
	for _, i := range is {
		if i.Introspector != nil {
			_, err := i.askAbout(ctx, rand.Text()) // which tries this server's credentials
			failures = append(failures, err)
		}
		if i.Introspector != nil && i.JWKSURI == "" {
			continue // it may publish no keys
		}
		if err := i.Keys.Check(ctx, jwks.Source{URI: i.JWKSURI, Issuer: i.ID}); err != nil {
			failures = append(failures, fmt.Errorf("getting the keys of %s: %w", i.ID, err))
		}
	}
	return errors.Join(failures...)
}
