package clients

import (
	"context"
	"errors"
	"slices"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
)

// DeviceCode is the grant type of the device flow (RFC 8628 §3.4).
const DeviceCode = "urn:ietf:params:oauth:grant-type:device_code"

// CheckDeviceFlow refuses a client that may not use the device flow. Listing the grant type is not
// enough for one that the host has not registered, since anyone can publish a metadata document.
func (r *Registry) CheckDeviceFlow(c *Client) error {
	switch {
	case c.Kind != Preregistered && !slices.Contains(r.GrantTypes, DeviceCode):
		return catalog.DeviceFlowNotAllowed
	case !c.May(DeviceCode):
		return catalog.GrantTypeNotAllowed
	}
	return nil
}

// IsUnprovenOnDevice reports whether anyone can pass for a client in the device flow (RFC 8628 §5.6),
// although the host has not chosen it for that flow.
func IsUnprovenOnDevice(kind Kind, isPublic bool) bool { return isPublic && kind != Preregistered }

// CheckUnproven asks the host's policy about such a client. Its metadata document's host vouches only
// for redirect URIs, so here it is no better known than one that has registered itself.
func (r *Registry) CheckUnproven(ctx context.Context, id string, kind Kind) error {
	if kind != Document || r.Policy == nil {
		return nil
	}
	err := r.Policy(ctx, id, SelfRegistered)
	if errors.Is(err, catalog.ClientRefused) && catalog.From(err).Detail == "" { // the same client works with a redirect
		return catalog.ClientRefused.Withf("The device flow does not prove which application is asking.").Because(err)
	}
	return err
}
