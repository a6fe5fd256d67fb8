package oauthmcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/display"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
)

// A pendingLink is whose a link will be, while the person is at its provider.
type pendingLink struct {
	Subject    string        `json:"subject"`
	HostTenant string        `json:"host_tenant,omitempty"`
	Person     grant.Person  `json:"person"`
	Data       []byte        `json:"data,omitempty"`
	Resource   string        `json:"resource"`
	Cutoffs    grant.Cutoffs `json:"cutoffs,omitzero"`
}

func (p *pendingLink) grant() *grant.Grant {
	return &grant.Grant{
		Subject: p.Subject, HostTenant: p.HostTenant, Person: p.Person, HostData: string(p.Data), Resource: p.Resource, Cutoffs: p.Cutoffs,
	}
}

// answerLink takes the link page's form. Nothing goes to the service before the person allows it.
func (b *browser) answerLink(ctx context.Context) error {
	form, err := b.openForm(formLink)
	if err != nil {
		return err
	}
	v, err := b.openLinkRequest(ctx, form.LinkRequest)
	if err != nil {
		return err
	}
	path := b.linkPath(v.sealed)
	switch {
	case form.Subject == "":
		return b.signInForPage(ctx, form, upstreamSignIn{ReturnTo: path})
	case b.form.Get("decision") == "deny":
		b.endLink(path, v.signInTenant, "declined")
		return nil
	case b.form.Get("decision") != "allow":
		return catalog.MalformedRequest.Withf("The decision must be allow or deny.")
	}
	return b.withLinkOwner(ctx, path, v.signInTenant, v.key(), func(user viewer) error {
		pending, err := b.newPendingLink(ctx, v, user)
		if err != nil {
			return err
		}
		return b.startSignIn(ctx, v.service, upstreamSignIn{Scopes: form.LinkScopes, ReturnTo: path, PageTenant: v.signInTenant, Link: pending})
	}, func(providerList) error {
		b.redirect(path) // the session has run out, and the page will offer a sign-in
		return nil
	})
}

// newPendingLink takes the person from the grant or the outside token that asked, so that whatever
// revokes that person ends the link, even if they opened the page by another sign-in.
func (b *browser) newPendingLink(ctx context.Context, v linkVisit, user viewer) (*pendingLink, error) {
	p := &pendingLink{Subject: v.Subject, Person: user.person, Data: user.Data, Resource: v.Resource}
	if v.caller != nil {
		p.Person, p.Data = v.caller.Person, []byte(v.caller.HostData)
	} else if v.Person.Issuer != "" {
		p.Person = v.Person.in(v.Tenant)
	}
	p.Person.Groups, p.Person.SessionID = nil, "" // these are of one sign-in
	if p.Person.Tenant == "" {
		p.HostTenant = v.Tenant
	}
	var err error
	if p.Cutoffs, err = b.grants.ReadCutoffs(ctx, p.grant().Owner()); err != nil || v.caller == nil {
		return p, err
	}
	// In this order, any revocation either ends the link or has ended the grant.
	if err = b.grants.CheckCutoffs(ctx, v.caller.Owner(), v.caller.Cutoffs); errors.Is(err, grant.ErrGone) {
		return nil, catalog.LinkExpired.Because(errors.New("the grant that asked has been revoked"))
	}
	return p, err
}

// finishLink stores the provider's answer, if the person who began the link is still signed in.
func (b *browser) finishLink(ctx context.Context, in signedIn) error {
	if in.Refusal != nil {
		return classify(in.Refusal, catalog.LinkRefused, catalog.Unavailable)
	}
	if in.Denied {
		b.endLink(in.SignIn.ReturnTo, in.SignIn.PageTenant, "declined")
		return nil
	}
	id, link := in.Identity, in.SignIn.Link.grant()
	if id.Token == nil || id.Token.AccessToken == "" {
		return catalog.HostMistake.Because(errors.New("one of Config.LinkProviders returned an Identity without a Token"))
	}
	if p, _ := b.linkProviders.byID(in.SignIn.Provider); p.Issuer != "" && p.Issuer != id.Issuer { // such a link is never used
		return catalog.HostMistake.Because(fmt.Errorf("link provider %s has the Issuer %q, and returned an Identity of %.200q", p.ID, p.Issuer, id.Issuer))
	}
	link.Upstream = in.upstream()
	link.Link = grant.Link{
		Issuer: id.Issuer, Account: id.Subject, Name: display.Name(cmp.Or(id.Email, id.Name, id.Subject)),
		AskedScope: strings.Join(in.SignIn.Scopes, " "),
	}
	err := b.withLinkOwner(ctx, in.SignIn.ReturnTo, in.SignIn.PageTenant, link.LinkKey(), func(viewer) error {
		if err := b.grants.CheckCutoffs(ctx, link.Owner(), link.Cutoffs); errors.Is(err, grant.ErrGone) {
			return catalog.LinkExpired.Because(errors.New("the person was revoked while they were at the provider"))
		} else if err != nil {
			return err
		}
		if err := b.links.Save(ctx, link, in.StateID); err != nil {
			return err
		}
		b.endLink(in.SignIn.ReturnTo, in.SignIn.PageTenant, "linked")
		return nil
	}, func(providerList) error {
		b.discardUnlessRetried(ctx, in, nil) // the session has run out, so the link begins again
		b.redirect(in.SignIn.ReturnTo)
		return nil
	})
	if err != nil {
		b.discardUnlessRetried(ctx, in, err)
	}
	return err
}
