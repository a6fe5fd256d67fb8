package oauthmcp_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func TestACheckHoldsAtTheOtherSpellingIfVerifysErrorIsIgnored(t *testing.T) {
	var answer error
	h := &slashHost{}
	h.Server = testkit.New(t, guardRules(oauthmcp.Rules{Default: oauthmcp.Requirement{Check: func(context.Context, oauthmcp.Call) error { return answer }}}))
	token := "Bearer " + h.Client().SignIn("alice").AccessToken
	// The host guards "/mcp" from outside, and asks again only to log who calls.
	h.site = guardingExactly("/mcp", h.Protect, h.mux("/mcp", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = h.Verify(r)
		h.ServeHTTP(w, r)
	})))
	h.want(http.StatusOK, "/mcp/", "list", "Authorization", token)
	answer = oauthmcp.ErrDenied
	h.want(http.StatusForbidden, "/mcp", "list", "Authorization", token)
	h.want(http.StatusBadRequest, "/mcp/", "list", "Authorization", token)
}

func TestAnotherResourcesCheckDoesNotCountAtTheOtherSpelling(t *testing.T) {
	publicIf := func(answer *error) testkit.Option {
		return guardRules(oauthmcp.Rules{Tools: map[string]oauthmcp.Requirement{
			"list": {Public: true, Check: func(context.Context, oauthmcp.Call) error { return *answer }},
		}})
	}
	var own, others error
	h := &slashHost{Server: testkit.New(t, publicIf(&own))}
	outer := h.Another(publicIf(&others), atAnotherResource)
	h.site = outer.Protect(h.mux("/mcp", h))
	h.want(http.StatusOK, "/mcp/", "list")
	own = oauthmcp.ErrDenied
	h.want(http.StatusUnauthorized, "/mcp/", "list")
}
