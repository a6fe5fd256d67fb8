package oauthmcp

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/digest"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/seal"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
)

// A person can answer one request twice, by going back or in a second tab. So a browser keeps its
// last few approvals in a cookie. That arrives together with the code, and costs the store nothing.

const (
	maxApprovals = 6
	approvalLife = 24 * time.Hour
	// againField is sent by "Allow again".
	againField = "again"
)

// An approval is a grant that was made for a request.
type approval struct {
	Request string `json:"r"`
	GrantID string `json:"g"`
}

// fingerprint names one attempt by a client to connect, whatever scopes the person has kept.
func (req *authRequest) fingerprint() string {
	return digest.Of("request", req.client.ID(), req.redirect.String(), req.resource.ID, req.state, string(req.challenge[:]))[:16]
}

func (b *browser) approvals() []approval {
	cookie, err := b.r.Cookie(b.cookieName("approvals"))
	if err != nil {
		return nil
	}
	form, _ := openForBrowser[sealedForm](b, seal.Form, cookie.Value)
	return form.Approvals
}

func (b *browser) rememberApproval(g *grant.Grant) {
	if len(b.browserIDs()) == 0 { // consent was skipped, so there is no form to answer again
		return
	}
	list := append(b.approvals(), approval{b.request.fingerprint(), g.ID})
	form := sealedForm{Kind: formApprovals, Approvals: list[max(0, len(list)-maxApprovals):]}
	b.setCookie(b.cookieName("approvals"), sealForBrowser(b, seal.Form, form, time.Now().Add(approvalLife)), approvalLife)
}

// approvedBefore returns the live grants that this browser has approved for this request.
func (b *browser) approvedBefore(ctx context.Context) (grants []*grant.Grant, err error) {
	request := b.request.fingerprint()
	for _, a := range b.approvals() {
		if a.Request != request {
			continue
		}
		g, err := b.grants.Load(b.callbacks.Attach(ctx), a.GrantID) // nobody need be signed in
		if err == nil {
			grants = append(grants, g)
		} else if !errors.Is(err, grant.ErrGone) {
			return nil, err
		}
	}
	return grants, nil
}

// A grantee is what is known so far of whom a grant will be for. An empty field matches any.
type grantee struct {
	subject, workspace, provider string
	// sub is the person's ID at the provider.
	sub string
}

func (a grantee) matches(g *grant.Grant) bool {
	return (a.subject == "" || a.subject == g.Subject) && (a.workspace == "" || a.workspace == g.Workspace.ID) &&
		(a.provider == "" || a.provider == g.Upstream.Provider) && (a.sub == "" || a.sub == g.Person.Subject)
}

// isConnected reports whether the client has already redeemed a code for all that the person is
// allowing now. It has then most likely stopped listening.
func (b *browser) isConnected(ctx context.Context, as grantee) (bool, error) {
	if b.form.Has(againField) {
		return false, nil
	}
	grants, err := b.approvedBefore(ctx)
	return slices.ContainsFunc(grants, func(g *grant.Grant) bool {
		return !g.Pending() && as.matches(g) && b.request.openID.isCoveredBy(g) && sliceset.ContainsAll(strings.Fields(g.Scope), b.request.scopes)
	}), err
}

func (b *browser) showConnected() error {
	if b.forDevice { // its code works once, so there is nothing to allow again
		return b.showResult("result.connected", nil)
	}
	again := Form{Method: http.MethodPost, Action: b.retry.Action, Hidden: maps.Clone(b.form)}
	again.Hidden.Set(againField, "yes")
	return b.showResult("result.connected", &again)
}

// decline takes Deny, which also ends whatever an earlier Allow of this request has made for the
// account that the page showed.
func (b *browser) decline(ctx context.Context, shown grantee) error {
	grants, err := b.approvedBefore(ctx)
	if err != nil {
		return err
	}
	grants = slices.DeleteFunc(grants, func(g *grant.Grant) bool { return !shown.matches(g) })
	if grants, err = b.withOwnDeviceApproval(ctx, grants, shown); err != nil {
		return err
	}
	for _, g := range grants {
		if err := b.revoker.Grant(ctx, g, "person"); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(grants, func(g *grant.Grant) bool { return !g.Pending() }) {
		return b.tellDeclined(ctx, catalog.UserDeclined)
	}
	// The client has had its answer, and waits for no other.
	b.audit.Failure(ctx, b.event, catalog.UserDeclined)
	return b.showResult("result.withdrawn", nil)
}

func (b *browser) showResult(key string, allowAgain *Form) error {
	l := b.language()
	return show(b, http.StatusOK, "result", b.customPages.Result, ResultPage{
		Language: l.Tag.String(), Heading: l.Plain(key), Advice: l.Plain(key + "_advice"), Client: b.request.clientInfo(),
		ConnectionsURL: b.connectionsOfResource(), AllowAgain: allowAgain,
	})
}
