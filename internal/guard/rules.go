package guard

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/mcpcall"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
)

// requirement returns what the request needs under the resource's rules. If that takes reading
// the body, it leaves the handler a copy. With catalog.HeaderMismatch it returns what the body needs.
func (g *Guard) requirement(r *http.Request, c *call) (*resource.Requirement, error) {
	c.rules = &c.resource.Rules
	if !c.rules.ReadsBody {
		return &c.rules.Default, nil
	}
	// A public initialize lets a stranger keep up and close a session of their own, and no more. Below
	// or beside the MCP endpoint, a DELETE removes something else.
	if c.sessionUnchecked || (r.Method == http.MethodDelete && strings.TrimSuffix(r.URL.EscapedPath(), "/") != c.resource.Path) {
		c.rules = c.rules.AsWritten()
	}
	need, err := g.inspect(r, c)
	return &need, err
}

// ReadBody reads the body of a request that has been let in, within its caller's budget.
func (g *Guard) ReadBody(r *http.Request) ([]byte, error) {
	return g.readBody(r, FromContext(r.Context()))
}

// readBody takes a nil caller for an anonymous one.
func (g *Guard) readBody(r *http.Request, caller *admit.Principal) ([]byte, error) {
	if caller == nil || caller.Subject == "" {
		return g.Respond.AnonymousBodies.ReadBody(r, g.MaxBodySize)
	}
	return g.Bodies.ReadBodyFrom(caller.Subject, r, g.MaxBodySize)
}

func (g *Guard) inspect(r *http.Request, c *call) (resource.Requirement, error) {
	if offers(r, "websocket") && isAtEndpoint(r, c.resource) {
		return resource.Requirement{}, catalog.UnreadableCall.Withf("It asks for a WebSocket, whose messages this resource's rules could not see. " +
			"Use Streamable HTTP, or serve a socket that carries no MCP at another path.")
	}
	c.checkedFor = checkedFor(r)
	body, err := g.readCall(r, c)
	if err != nil {
		return resource.Requirement{}, err
	}
	rules, inspected := c.rules, &inspectedBody{text: body}
	r.Body = inspected
	if len(body) == 0 && r.Method != http.MethodPost {
		if isForwardAuth(r) {
			return resource.Requirement{}, catalog.UnreadableCall.Withf("It stands in for a call whose body it lacks, as a proxy's subrequest does.")
		}
		return rules.ForHTTPMethod(r.Method), nil
	}
	calls, err := mcpcall.Parse(r.Header, body)
	if errors.Is(err, mcpcall.ErrEncoded) {
		return resource.Requirement{}, catalog.EncodedCall
	} else if err != nil && !errors.Is(err, mcpcall.ErrHeaderMismatch) {
		return resource.Requirement{}, newRPCError(err, body)
	}
	need := rules.ForCalls(calls)
	if r.Method != http.MethodPost { // a server may act on the method or on the body
		need = need.And(rules.ForHTTPMethod(r.Method))
	}
	if err != nil {
		return need, newRPCError(err, body)
	}
	inspected.calls = calls
	return need, nil
}

// isForwardAuth reports whether a request without a body asks about another request, as
// nginx's auth_request and Traefik's ForwardAuth do. Its own method's rule must not decide that.
func isForwardAuth(r *http.Request) bool {
	isOther := func(method string) bool { return method != r.Method }
	return len(r.Header["Mcp-Method"]) > 0 ||
		slices.ContainsFunc(r.Header["X-Original-Method"], isOther) || slices.ContainsFunc(r.Header["X-Forwarded-Method"], isOther)
}

// checkRequirement refuses a caller who lacks an entitlement or a scope that the call needs.
// Entitlements come first: without them, asking for more scope would not help.
func checkRequirement(p *admit.Principal, need *resource.Requirement) error {
	for _, entitlement := range need.Entitlements {
		switch {
		case slices.Contains(p.Entitlements, entitlement):
		case p.OverQuota != nil: // the verifier may not have said what they are entitled to
			return p.OverQuota
		default:
			return catalog.NotEntitled.Withf("This call needs the entitlement %s.", entitlement)
		}
	}
	if sliceset.ContainsAll(p.Scopes, need.Scopes) {
		return nil
	}
	scopes := &p.Resource.Scopes
	if !sliceset.ContainsAll(scopes.Obtainable, need.Scopes) {
		return catalog.ScopeRetired.Withf("This call needs: %s", strings.Join(need.Scopes, " "))
	}
	// RFC 6750 §3.1. Some clients replace their scopes with the challenge's, so it names those
	// that are held too.
	refusal := catalog.InsufficientScope.Withf("This call needs: %s", strings.Join(scopes.ToAskFor(need.Scopes), " "))
	refusal.Scope = strings.Join(scopes.ToAskFor(sliceset.Union(scopes.OnlyOffered(p.Scopes), need.Scopes)), " ")
	return refusal
}
