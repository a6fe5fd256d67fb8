package guard

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	timed "github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/mcpcall"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
)

const (
	// maxCheckedCalls bounds what one batch can ask of the host.
	maxCheckedCalls = 100
	// codeCallRefused is outside the range that JSON-RPC 2.0 §5.1 reserves.
	codeCallRefused = http.StatusForbidden
)

// A pendingCheck is one rule's check, and the call that it has yet to see.
type pendingCheck struct {
	check *resource.Check
	call  resource.CheckedCall
}

// applyChecks comes last, so the host sees only callers who have the rule's scopes and entitlements.
func (g *Guard) applyChecks(r *http.Request, c *call) error {
	switch {
	case len(c.need.Checks) == 0:
		return nil
	case c.isAhead && c.checkedFor != nil && OwnerOf(c.checkedFor) == OwnerOf(c.Principal):
		return nil
	case c.isAhead && r.Method == http.MethodPost:
		c.defersChecks = true
		return nil
	}
	return g.runChecks(r, c)
}

// runChecks asks the host about each call whose rule has a check.
func (g *Guard) runChecks(r *http.Request, c *call) error {
	body := r.Body.(*inspectedBody) // a rule with a check has had the body read
	err := g.checkCalls(NewContext(r.Context(), c.Principal), c, r.Method, body.calls)
	switch {
	case err == nil:
		body.checkedFor = c.Principal
	case errors.Is(err, catalog.InvalidArguments):
		return &rpcError{catalog.From(err), mcpcall.CodeInvalidParams, mcpcall.RequestID(body.text)}
	case errors.Is(err, catalog.CallRefused): // it is about this call alone, so the session must go on
		return &rpcError{catalog.From(err), codeCallRefused, mcpcall.RequestID(body.text)}
	}
	return err
}

func (g *Guard) checkCalls(ctx context.Context, c *call, httpMethod string, calls []mcpcall.Parsed) error {
	pending, err := findChecks(c.rules, httpMethod, calls)
	if err != nil {
		return err
	}
	for _, p := range pending {
		if c.verifier == nil {
			err = g.runAnonymousCheck(ctx, p)
		} else {
			err = g.runCheck(ctx, p)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (g *Guard) runCheck(ctx context.Context, p pendingCheck) error {
	return timed.Tell(ctx, observe.CallCheck, g.CallTimeout, func(ctx context.Context) error { return p.check.Run(ctx, p.call) })
}

// runAnonymousCheck turns a refusal into a challenge, since the call may be allowed after a sign-in.
func (g *Guard) runAnonymousCheck(ctx context.Context, p pendingCheck) error {
	release, err := g.AnonymousChecks.Acquire(ctx)
	if err != nil {
		return err
	}
	defer release()
	// A stranger who hangs up does not get the slot back while the host still works for them.
	err = g.runCheck(context.WithoutCancel(ctx), p)
	if errors.Is(err, catalog.CallRefused) {
		return catalog.MissingToken.Withf("%s", catalog.From(err).Detail)
	}
	return err
}

// findChecks reads all of the arguments before any is checked, so that a check that counts calls
// counts none of a batch that cannot be read.
func findChecks(rules *resource.RuleSet, httpMethod string, calls []mcpcall.Parsed) (pending []pendingCheck, err error) {
	if httpMethod != http.MethodPost {
		for _, check := range rules.ForHTTPMethod(httpMethod).Checks {
			pending = append(pending, pendingCheck{check, resource.CheckedCall{Method: httpMethod, Arguments: []byte("{}")}})
		}
	}
	checked := 0
	for _, c := range calls {
		checks := rules.ForCall(c.Call).Checks
		if len(checks) == 0 {
			continue
		}
		if checked++; checked > maxCheckedCalls {
			return nil, catalog.TooLarge.Withf("The limit on the calls in one request that have to be checked is %d.", maxCheckedCalls)
		}
		arguments, err := c.Arguments()
		if err != nil {
			return nil, catalog.InvalidArguments.Withf("Here %v.", err)
		}
		asked := resource.CheckedCall{Method: cmp.Or(c.Method, resource.ResponseKey), Name: c.Name, Arguments: arguments}
		for _, check := range checks {
			pending = append(pending, pendingCheck{check, asked})
		}
	}
	return pending, nil
}
