package revocation

import (
	"context"
	"errors"
	"net/http"

	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/managed"
)

// Endpoints take revocations from tenants' identity providers.
type Endpoints struct {
	// Tenants is nil unless managed authorization is on, and then the endpoints answer 404.
	Tenants *managed.Authority
	Revoker *Revoker
	Respond *httpapi.Responder
}

// GlobalRevocationHandler serves Global Token Revocation
// (draft-parecki-oauth-global-token-revocation).
func (e *Endpoints) GlobalRevocationHandler() http.Handler {
	return e.handler("global_revocation", http.StatusNoContent, func(w http.ResponseWriter, r *http.Request) (managed.Order, error) {
		body, err := e.Respond.AnonymousBodies.ReadBody(r, httpapi.MaxTokenRequestSize)
		if err != nil {
			return managed.Order{}, err
		}
		bearer, _ := httpapi.BearerToken(r)
		order, err := e.Tenants.VerifyGlobalRevocation(r.Context(), e.Respond.URLs.URL(httpapi.GlobalRevocation), bearer, body)
		if errors.Is(err, catalog.RevocationUnauthenticated) {
			w.Header().Set("WWW-Authenticate", `Bearer error="invalid_token"`)
		}
		return order, err
	})
}

// BackchannelLogoutHandler serves OpenID Connect Back-Channel Logout 1.0 §2.5.
func (e *Endpoints) BackchannelLogoutHandler() http.Handler {
	return e.handler("backchannel_logout", http.StatusOK, func(_ http.ResponseWriter, r *http.Request) (managed.Order, error) {
		form, err := e.Respond.AnonymousBodies.ReadForm(r, httpapi.MaxTokenRequestSize)
		if err != nil {
			return managed.Order{}, err
		}
		if err := httpapi.RequireSingle(form, "logout_token"); err != nil {
			return managed.Order{}, err
		}
		return e.Tenants.VerifyLogout(r.Context(), form.Get("logout_token"))
	})
}

// handler makes an endpoint that carries out what verify finds in a request. It goes on even if
// the identity provider hangs up, since that may never ask again.
func (e *Endpoints) handler(reason string, status int, verify func(http.ResponseWriter, *http.Request) (managed.Order, error)) http.Handler {
	api := e.Respond.API(http.MethodPost, func(w http.ResponseWriter, r *http.Request, event *audit.Event) error {
		if e.Tenants == nil {
			return catalog.NotFound
		}
		order, err := verify(w, r)
		event.Tenant = order.Tenant
		if err == nil {
			err = e.Revoker.Order(r.Context(), order, reason)
		}
		switch {
		case order.RetryOn429 && catalog.Retryable(err):
			return catalog.RevocationUnavailable.Because(err)
		case err != nil:
			return err
		}
		w.Header().Set("Cache-Control", "no-store")
		w.WriteHeader(status)
		return nil
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		api.ServeHTTP(w, r.WithContext(context.WithoutCancel(r.Context())))
	})
}
