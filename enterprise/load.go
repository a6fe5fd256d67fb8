package enterprise

import (
	"fmt"
	"os"

	"github.com/gooauthmcp/go-oauthmcp/internal/tenantfile"
)

// LoadTenants reads a JSON file that has a list of tenants under "tenants". Each
// field of [Tenant] and its parts is a member, named as in the field's tag. Null
// is the same as absent. The members that restrict access (clients, resources and
// tenant) are left out to allow everything, and are a mistake if they are empty.
//
// The file is UTF-8, or UTF-16 with a byte order mark. Spaces around a key or a
// value are dropped. A contract's expires is a date such as 2036-01-31, which
// means the start of that day, or a time such as 2036-01-31T18:00:00+01:00. Both
// are in UTC unless they have an offset.
//
// The error lists every unknown key, repeated key, value of the wrong type and
// mistake that [Static] would refuse, each with its line and column.
func LoadTenants(path string) ([]Tenant, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("enterprise: reading tenants: %w", err)
	}
	return parseTenants(path, data)
}

func parseTenants(name string, data []byte) ([]Tenant, error) {
	var document struct {
		Tenants []Tenant `file:"tenants"`
	}
	f := tenantfile.Decode(name, data, &document)
	if document.Tenants == nil {
		f.Reject("tenants", `is required: the file must look like {"tenants": [...]}`)
	}
	for _, m := range validate(document.Tenants) {
		f.Reject(m.path, m.cause)
	}
	for i, t := range document.Tenants {
		rejectEmptyRestrictions(f, element("tenants", i), t)
	}
	if err := f.Err(); err != nil {
		return nil, err
	}
	return document.Tenants, nil
}

// rejectEmptyRestrictions refuses the members that read as "none" and would mean "all".
func rejectEmptyRestrictions(f *tenantfile.File, path string, t Tenant) {
	reject := func(path string, size int, all string) {
		if size == 0 && f.Has(path) {
			f.Reject(path, "is empty: fill it in, or leave it out to allow "+all)
		}
	}
	reject(path+".clients", len(t.Clients), "every client")
	for i, p := range t.IdentityProviders {
		reject(element(path+".identity_providers", i)+".tenant", len(p.Tenant), "every account at the issuer")
	}
	for i, r := range t.Access {
		reject(element(path+".access", i)+".resources", len(r.Resources), "every resource")
	}
}
