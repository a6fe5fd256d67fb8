package oauthmcp

import (
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/openid"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
)

const maxNonceSize = 512

// An openIDRequest is what OpenID Connect adds to an authorization request (Core §3.1.2.1). It is
// zero without Config.OpenID.
//
// All of it is in [authRequest.query]. So a replica that ignores it finds that the request has changed
// since the page was shown, and approves nothing.
type openIDRequest struct {
	// scopes is empty, or begins with openid.
	scopes []string
	nonce  string
	// hintedSub, if set, is the only person who may approve. shortHint is it as a [hintedSubParam].
	hintedSub, shortHint string
}

// refuseRequestObject comes before the other checks, since the object may hold what they would miss
// (Core §6.1 and §6.2).
func (b *browser) refuseRequestObject(params url.Values) error {
	switch {
	case b.openID == nil:
		return nil
	case params.Get("request") != "":
		return catalog.RequestNotSupported
	case params.Get("request_uri") != "":
		return catalog.RequestURINotSupported
	}
	return nil
}

// readOpenID needs the request's client and resource.
func (b *browser) readOpenID(req *authRequest, params url.Values) error {
	if b.openID == nil {
		return nil
	}
	if err := httpapi.RequireSingle(params, "nonce", "id_token_hint", hintedSubParam); err != nil {
		return err
	}
	asked := &req.openID
	asked.scopes = b.openID.Choose(params.Get("scope"), req.resource.Scopes.Names, req.client.Scopes)
	if len(asked.scopes) > 0 {
		asked.nonce = params.Get("nonce")
	}
	if len(asked.nonce) > maxNonceSize || !utf8.ValidString(asked.nonce) {
		return catalog.MalformedRequest.Withf("The nonce is over the limit of %d bytes, or is not UTF-8.", maxNonceSize)
	}
	return b.readHint(asked, params)
}

// scope returns the request's scope parameter: the resource's scopes, and then OpenID's.
func (req *authRequest) scope() string {
	return strings.Join(slices.Concat(req.scopes, req.openID.scopes), " ")
}

// approved returns what a grant keeps: no more of the profile than the scopes cover.
func (o openIDRequest) approved(profile grant.Profile) grant.OpenID {
	if len(o.scopes) == 0 {
		return grant.OpenID{}
	}
	return grant.OpenID{Scope: strings.Join(o.scopes, " "), Nonce: o.nonce, Profile: openid.Shared(profile, o.scopes)}
}

func (o openIDRequest) isCoveredBy(g *grant.Grant) bool {
	return sliceset.ContainsAll(strings.Fields(g.OpenID.Scope), o.scopes)
}

// sharesOnlyWhatWasApproved reports whether the name and the address that would be shared are g's.
func (o openIDRequest) sharesOnlyWhatWasApproved(g *grant.Grant, profile grant.Profile) bool {
	then, now := openid.Shared(g.OpenID.Profile, o.scopes), openid.Shared(profile, o.scopes)
	return then.Name == now.Name && then.Email == now.Email
}

// mayPostRequest reports whether a POST can be an authorization request, which any site may send
// (Core §3.1.2.1).
func (b *browser) mayPostRequest() bool { return b.openID != nil && b.endpoint == httpapi.Authorize }

// isPostedRequest tells an authorization request from the answer to a page.
func (b *browser) isPostedRequest() bool {
	return b.mayPostRequest() && b.form.Has("client_id") && !b.form.Has("decision")
}

// repeatAsGet does nothing that a link could not. The GET also brings the SameSite cookies that
// another site's POST came without.
func (b *browser) repeatAsGet() error {
	query := b.form.Encode()
	if len(query) > httpapi.MaxQuerySize {
		return catalog.QueryTooLong
	}
	b.redirect(b.urls.Path(httpapi.Authorize) + "?" + query)
	return nil
}
