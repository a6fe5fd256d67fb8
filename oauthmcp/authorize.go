package oauthmcp

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/display"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
)

// beginAuthorization stores nothing, unless consent is skipped.
func (b *browser) beginAuthorization(ctx context.Context) error {
	query := b.r.URL.RawQuery
	if len(query) > httpapi.MaxQuerySize {
		return catalog.QueryTooLong
	}
	b.retry, b.start = Form{Method: http.MethodGet, Action: b.urls.Path(b.consentEndpoint()) + "?" + query}, b.startOf(query)
	if err := b.readRequest(ctx, query); err != nil {
		return err
	}
	return b.withPromptedLogin(b.signIn(query), func(user User) error {
		b.event.Subject = user.Subject
		return b.askOrApprove(ctx, query, user)
	}, func(providers providerList) error {
		if b.prompt.none {
			return catalog.LoginRequired
		}
		return b.showConsent(query, consentQuestion{providers: providers})
	})
}

// startOf returns the address that begins an authorization request anew.
func (b *browser) startOf(query string) string {
	return withParams(b.urls.Path(b.consentEndpoint())+"?"+query, askedAtParam, "")
}

// askOrApprove shows the consent page to one of the host's users, unless it may be skipped.
func (b *browser) askOrApprove(ctx context.Context, query string, user User) error {
	hasWorkspaces := b.request.resource.HasWorkspaces
	var offer admit.Decision
	var err error
	if hasWorkspaces { // whether there is a choice decides whether to ask
		if offer, err = b.admitUser(ctx, admit.ConsentPage, user); err != nil {
			return err
		}
	}
	if len(offer.Workspaces) <= 1 {
		owner := user
		if hasWorkspaces {
			owner.Tenant, owner.Workspace = offer.Principal.Tenant, offer.Principal.Workspace
		}
		skip, earlier, err := b.maySkipConsent(ctx, owner)
		if err != nil {
			return err
		}
		if earlier != nil && hasWorkspaces {
			skip = offer.Workspaces[0].Continues(earlier.Workspace)
		}
		if skip {
			return b.approveUser(ctx, owner, earlier)
		}
	}
	if !hasWorkspaces {
		if offer, err = b.admitUser(ctx, admit.ConsentPage, user); err != nil {
			return err
		}
	}
	if b.prompt.none {
		return catalog.ConsentRequired
	}
	return b.showConsent(query, consentQuestion{user: user, workspaces: offer.Workspaces})
}

func (b *browser) signIn(query string) SignIn {
	req := b.request
	tenant := req.resource.Tenant
	// They will mean the provider with which they came to type the code. Anyone can name any tenant
	// there, so it takes workspaces to keep that provider's people inside it.
	if tenant == "" && req.device != nil && req.resource.HasWorkspaces {
		tenant = req.device.tenant
	}
	return SignIn{
		ReturnTo: b.urls.URL(b.consentEndpoint()) + "?" + query,
		Client:   req.clientInfo(), Resource: req.resource.URL, Tenant: tenant, LoginHint: req.loginHint,
	}
}

// approveUser makes a grant for one of the host's users. If it rests on the consent that was
// given for an earlier grant, a revocation that has just ended that one ends this one too.
func (b *browser) approveUser(ctx context.Context, user User, earlier *grant.Grant) error {
	decision, err := b.admitUser(ctx, admit.Approval, user)
	if err != nil {
		return err
	}
	g := decision.NewGrant(b.request.client)
	if earlier != nil {
		g.Cutoffs = earlier.Cutoffs
	}
	return b.sendCode(ctx, g)
}

// sendCode stores a grant that has been admitted, and sends the client its code (RFC 6749 §4.1.2).
func (b *browser) sendCode(ctx context.Context, g *grant.Grant) error {
	req := b.request
	g.Client.MayRefresh, g.Device = req.client.May(clients.RefreshToken), display.Device(b.r.UserAgent())
	g.OpenID = req.openID.approved(b.profile)
	if req.device != nil {
		return b.approveDevice(ctx, g)
	}
	g.Client.Redirect = req.redirect.Exact()
	g.Binding.Thumbprint = req.dpopKey
	code, err := b.grants.Approve(ctx, g, req.challenge)
	if err != nil {
		return err
	}
	b.event.GrantID, b.event.Scopes = g.ID, strings.Fields(g.Scope+" "+g.OpenID.Scope)
	b.audit.Record(ctx, b.event, audit.Approved, "")
	b.rememberApproval(g)
	b.redirect(b.responseURL(req, url.Values{"code": {code}}))
	return nil
}
