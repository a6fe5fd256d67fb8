package oauthmcp

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/link"
	"github.com/gooauthmcp/go-oauthmcp/internal/upstreamtoken"
)

// linkedToken returns the token of the caller's link, or an error with the URL that makes one.
func (s *Server) linkedToken(ctx context.Context, caller link.Caller, p provider, need upstreamtoken.Need) (*oauth2.Token, error) {
	caller = withOwnTenant(caller)
	g, err := s.browser.links.Token(ctx, caller, need)
	if replaced, ok := errors.AsType[*link.ProviderReplacedError](err); ok {
		return nil, s.askToLinkAgain(ctx, caller, p, need.Scopes, replaced)
	}
	switch {
	case err == nil:
		return need.Provider.ForTool(g.Upstream), nil
	case errors.Is(err, link.ErrNotLinked):
		return nil, s.askToLink(ctx, caller, p, need.Scopes)
	case catalog.Retryable(err):
		return nil, s.hideOutage(ctx, caller, p.ID, err)
	}
	return nil, notAdmittedError{catalog.From(err)}
}

// askToLink returns the error for a caller who has no link with the scopes.
func (s *Server) askToLink(ctx context.Context, caller link.Caller, p provider, scopes []string) error {
	required, err := s.linkRequired(ctx, caller, p, linkRequest{Scopes: scopes})
	switch {
	case err != nil:
		return err
	case s.browser.links.OmitsTenant(ctx, caller, p.ID):
		return fmt.Errorf("oauthmcp: the job's Principal has no Tenant, and its Subject's link has one: pass Link.Tenant: %w", required)
	}
	return required
}

// askToLinkAgain returns the error for a job whose person's identity provider has been replaced.
func (s *Server) askToLinkAgain(ctx context.Context, caller link.Caller, p provider, scopes []string, replaced *link.ProviderReplacedError) error {
	if old := replaced.Link.Person; caller.Subject == old.OwnSubject() { // which no other issuer can sign in as
		next, err := provider{}, ErrNoProvider
		if s.browser.tenantProviders != nil {
			next, err = s.browser.tenantProviders.find(ctx, ProviderQuery{Tenant: old.Tenant})
		}
		if err != nil && !errors.Is(err, ErrNoProvider) {
			return s.hideOutage(ctx, caller, p.ID, err)
		}
		if next.issuer != old.Issuer {
			return notAdmittedError{replaced.Refusal.Withf("The organization no longer has the identity provider that this subject is from. " +
				"At its new one the person has another subject, and links the account again.")}
		}
	}
	required, err := s.linkRequired(ctx, caller, p, linkRequest{Scopes: scopes, Resource: replaced.Link.Resource})
	if err != nil {
		return err
	}
	required.providerReplaced = true
	return required
}

// A notAdmittedError is an [ErrDenied]. A tool may pass its text on, so that leaves out the cause.
type notAdmittedError struct{ refusal *catalog.Error }

func (e notAdmittedError) Error() string   { return ErrDenied.Error() + ": " + e.refusal.Description() }
func (e notAdmittedError) Unwrap() []error { return []error{ErrDenied, e.refusal} }

// withOwnTenant fills in the tenant that a caller's grant or own subject names, so that a job need not.
// A grant vouches for nothing outside its tenant, so a copy of its caller that names another is a job.
func withOwnTenant(caller link.Caller) link.Caller {
	named := *caller.Principal // the guard shares its principals
	rest, isOwnSubject := strings.CutPrefix(caller.Subject, grant.TenantPrefix)
	switch {
	case caller.Tenant != "":
		if caller.Grant != nil && caller.Grant.Tenant() != caller.Tenant {
			caller.Grant = nil
		}
	case caller.Grant != nil:
		named.Tenant = caller.Grant.Tenant()
	case isOwnSubject:
		escaped, _, _ := strings.Cut(rest, ":")
		named.Tenant, _ = url.QueryUnescape(escaped) // a malformed one has no links
	}
	caller.Principal = &named
	return caller
}
