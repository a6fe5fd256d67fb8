package oauthmcp

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/guard"
)

// Protect lets only authorized requests reach next, where [FromContext] returns the
// caller. Mount it for every method: it answers CORS preflights itself.
//
// With several resources, the request's host and path choose one. A request that is
// still running when its caller loses access has its context cancelled, within about
// EntitlementTTL and the time of one check. A session ID that next hands out works only for
// the same subject, tenant, workspace and resource.
func (s *Server) Protect(next http.Handler) http.Handler {
	return &guard.Handler{Guard: s.guard, Next: next}
}

// ProtectResource is [Server.Protect] for the resource with this URL, whatever a
// request's host and path. It panics if there is no such resource, and for a template.
func (s *Server) ProtectResource(url string, next http.Handler) http.Handler {
	res := s.resources.Configured(url)
	if res == nil {
		panic(fmt.Sprintf("oauthmcp: ProtectResource: %q is not in Config.Resources", url))
	}
	return &guard.Handler{Guard: s.guard, Resource: res, Next: next}
}

// Verify is the check that [Server.Protect] makes, for hosts that build their own guard
// with [Server.WriteError] and [NewContext]. Such a guard has to do its own CORS, ends no
// streams, and binds sessions only with the gosdk or mcpgo adapter. Verify may replace r.Body
// with a copy. For a public call without credentials, the principal has no Subject. A DPoP
// proof works once, so verify each request once.
//
// Its error is an [*Error].
func (s *Server) Verify(r *http.Request) (Principal, error) {
	p, err := s.guard.Verify(r)
	if err != nil {
		return Principal{}, newError(err, err.Failure)
	}
	return publicPrincipal(p), nil
}

// WriteError answers a request with an error from [Server.Verify]. It takes ErrDenied for a missing
// entitlement, an [*OverQuotaError] for a 429, and any other error for an outage.
func (s *Server) WriteError(w http.ResponseWriter, r *http.Request, err error) {
	refusal, ok := errors.AsType[*guard.Error](err)
	if !ok {
		if errors.Is(err, ErrDenied) || overQuota(err) != nil {
			err = classifyCall(err, catalog.NotEntitled, catalog.Unavailable)
		} else {
			err = failureOf(err)
		}
		p, _ := FromContext(r.Context())
		event := audit.Event{Subject: p.Subject, Tenant: p.Tenant, Workspace: p.Workspace, ClientID: p.ClientID, GrantID: p.GrantID}
		refusal = &guard.Error{Failure: s.audit.Answer(r.Context(), event, err), Resource: cmp.Or(p.resource, s.resources.Only()), UsesDPoP: s.guard.UsesDPoP(r)}
	}
	s.guard.WriteError(w, refusal)
}
