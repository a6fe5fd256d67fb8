package oauthmcp

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/link"
	"github.com/gooauthmcp/go-oauthmcp/internal/loopback"
	"github.com/gooauthmcp/go-oauthmcp/internal/seal"
)

const (
	// linkRequestLife is long enough for a job's URL to be sent by mail.
	linkRequestLife = 24 * time.Hour
	maxReturnToSize = 1000
)

// A linkRequest is sealed into the URL of a [LinkRequiredError]. It says whom the page is for, and
// proves nothing about who opens it. The names are short, since a model may have to copy the URL.
type linkRequest struct {
	Provider string   `json:"p"`
	Scopes   []string `json:"s,omitempty"`
	// ReturnTo is the URL of the host's page that asked, if one did.
	ReturnTo string `json:"b,omitempty"`
	// GrantID is the caller's. Without one, the other fields describe them.
	GrantID  string     `json:"g,omitempty"`
	Subject  string     `json:"u,omitempty"`
	Tenant   string     `json:"t,omitempty"`
	Resource string     `json:"r,omitempty"`
	Person   linkPerson `json:"w,omitzero"`
}

func (linkRequest) narrowsAccess() bool { return true }

// A linkPerson is who the holder of an outside token is at their tenant's identity provider.
type linkPerson struct {
	Issuer         string `json:"i"`
	Subject        string `json:"u"`
	Organization   string `json:"o,omitempty"`
	Email          string `json:"e,omitempty"`
	DirectoryMatch string `json:"m,omitempty"`
	DirectoryID    string `json:"d,omitempty"`
}

func newLinkPerson(p grant.Person) linkPerson {
	return linkPerson{p.Issuer, p.Subject, p.Organization, p.Email, p.DirectoryMatch, p.DirectoryID}
}

func (p linkPerson) in(tenant string) grant.Person {
	return grant.Person{
		Tenant: tenant, Issuer: p.Issuer, Subject: p.Subject, Organization: p.Organization,
		Email: p.Email, DirectoryMatch: p.DirectoryMatch, DirectoryID: p.DirectoryID,
	}
}

// LinkURL returns the URL of a [LinkRequiredError] for the caller whom ctx names, whether or not they
// have a link: for a "Connect" button on the host's own page, or to change the account. Such a page
// names the person with [NewContext], by the Subject and the Tenant that their tools see.
//
// returnTo is the address of that page: a path at the issuer's origin, or an https URL. The URL
// carries it, encrypted, and the pages lead back to it however the link ends. It must not come from a
// request.
func (s *Server) LinkURL(ctx context.Context, provider string, scopes []string, returnTo string) (string, error) {
	p, ok := s.browser.linkProviders.byID(provider)
	if !ok {
		return "", fmt.Errorf("oauthmcp: provider %q is not in Config.LinkProviders", provider)
	}
	scopes, err := splitUpstreamScopes(scopes)
	if err != nil {
		return "", err
	}
	if returnTo, err = resolveReturnTo(s.urls, returnTo); err != nil {
		return "", err
	}
	ctx = s.audit.Observer.Attach(ctx)
	caller, err := s.upstreamCaller(ctx, provider)
	if err != nil {
		return "", err
	}
	required, err := s.linkRequired(ctx, withOwnTenant(caller), p, linkRequest{Scopes: scopes, ReturnTo: returnTo})
	if err != nil {
		return "", err
	}
	if required.URL == "" {
		return "", required
	}
	return required.URL, nil
}

// resolveReturnTo checks the address of a host's page, and returns it as a whole URL.
func resolveReturnTo(urls httpapi.URLs, address string) (string, error) {
	u, err := url.Parse(address)
	switch {
	case err != nil || len(address) > maxReturnToSize || u.User != nil:
	case u.Host == "" && strings.HasPrefix(address, "/") && isAtIssuer(urls, u):
		return urls.Origin + address, nil
	case u.Hostname() != "" && (u.Scheme == "https" || (u.Scheme == "http" && loopback.Is(u.Hostname()))):
		return address, nil
	}
	return "", fmt.Errorf(`oauthmcp: returnTo must be a path such as "/settings" or an https URL, of at most %d bytes`, maxReturnToSize)
}

// linkRequired completes a request with the provider and the caller, and returns the error that has its URL.
func (s *Server) linkRequired(ctx context.Context, caller link.Caller, p provider, request linkRequest) (*LinkRequiredError, error) {
	required := &LinkRequiredError{Provider: p.ID, ProviderName: p.Name, Scopes: request.Scopes}
	if !s.browser.canSignIn(caller.Subject) {
		return required, nil
	}
	request.Provider = p.ID
	switch g := caller.Grant; {
	case g == nil:
		request.Subject, request.Tenant = caller.Subject, caller.Tenant
		if o := caller.OutsideCaller(); o != nil && o.Person.Tenant != "" {
			request.Person = newLinkPerson(o.Person)
		}
		var err error
		if request.Resource, err = s.resourceOfCaller(ctx, caller, request.Resource); err != nil {
			return nil, s.hideOutage(ctx, caller, p.ID, err)
		}
	case g.IsExchanged(): // which may have expired before the person opens the URL
		request.GrantID = g.Exchange.ParentID
	default:
		request.GrantID = g.ID
	}
	sealed := sealValue(s.browser.keys, seal.LinkRequest, "", request, time.Now().Add(linkRequestLife).Truncate(time.Second))
	required.URL = s.urls.URL(httpapi.Link) + "?" + formField + "=" + base64.RawURLEncoding.EncodeToString(sealed)
	return required, nil
}

// unsealLinkRequest returns the request in a URL, and whether it is still good. One that is not genuine is empty.
func (f *browserFlow) unsealLinkRequest(text string) (request linkRequest, live bool) {
	sealed, _ := base64.RawURLEncoding.DecodeString(text) // what is left will not open
	request, live, _ = openValue[linkRequest](f.keys, seal.LinkRequest, "", sealed)
	return request, live
}

// resourceOfCaller returns the ID of the caller's resource. For a job that names none, it is that of
// the link to replace, if any, or else the first that is not another tenant's.
func (s *Server) resourceOfCaller(ctx context.Context, caller link.Caller, ofOldLink string) (string, error) {
	switch {
	case caller.Resource != nil:
		return caller.Resource.ID, nil
	case caller.ResourceURL != "":
		res, err := s.resources.Requested(ctx, []string{caller.ResourceURL}, nil)
		if err != nil {
			return "", fmt.Errorf("oauthmcp: finding the job's Principal.Resource: %w", err)
		}
		return res.ID, nil
	case ofOldLink != "":
		return ofOldLink, nil
	}
	for _, res := range s.resources.All() {
		if res.Tenant == "" || res.Tenant == caller.Tenant {
			return res.ID, nil
		}
	}
	return "", fmt.Errorf("oauthmcp: the job's Principal needs a Resource, since none of Config.Resources is for its Tenant: %w", catalog.InvalidTarget)
}

// canSignIn reports whether there may be a way to sign in by browser as a subject.
func (f *browserFlow) canSignIn(subject string) bool {
	ofTenant := strings.HasPrefix(subject, grant.TenantPrefix)
	switch {
	case strings.HasPrefix(subject, grant.MachinePrefix):
		return false
	case ofTenant && f.tenantProviders != nil:
		return true
	case ofTenant || strings.HasPrefix(subject, grant.ProviderPrefix):
		return slices.ContainsFunc(f.providers, func(p provider) bool {
			return p.Issuer == "" || strings.Contains(subject, ":"+p.Issuer+"#")
		})
	}
	return f.hasSignIn()
}
