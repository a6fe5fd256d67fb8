package main

import (
	"fmt"
	"net/http"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/enterprise/scim"
	"github.com/gooauthmcp/go-oauthmcp/examples/internal/stores"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// addTenants lets the identity providers of the tenants in a file manage access.
func addTenants(cfg *oauthmcp.Config, path string, store stores.Store) error {
	if path == "" {
		return nil
	}
	resolver, err := loadTenants(path)
	if err != nil {
		return fmt.Errorf("-tenants: %w", err)
	}
	cfg.Enterprise = &enterprise.Config{Tenants: resolver, Directory: store}
	return nil
}

func loadTenants(path string) (enterprise.TenantResolver, error) {
	tenants, err := enterprise.LoadTenants(path)
	if err != nil {
		return nil, err
	}
	return enterprise.Static(tenants...)
}

// mountSCIM serves the endpoints at which tenants provision their people.
func mountSCIM(mux *http.ServeMux, srv *oauthmcp.Server, cfg oauthmcp.Config) error {
	directory, err := scim.NewHandler(scim.Config{
		Issuer: srv.Issuer(), BaseURL: origin(cfg.Issuer) + "/scim/v2/",
		Tenants: cfg.Enterprise.Tenants, Directory: cfg.Enterprise.Directory, Revoker: srv,
	})
	if err != nil {
		return err
	}
	mux.Handle("/scim/v2/", directory)
	return nil
}
