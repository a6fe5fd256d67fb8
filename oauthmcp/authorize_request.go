package oauthmcp

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"net/url"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/redirect"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
)

// An authRequest is a checked authorization request.
type authRequest struct {
	client   *clients.Client
	redirect redirect.URI
	state    string
	// device takes the place of those two in the device flow.
	device *deviceRequest

	resource     *resource.Resource
	scopes       []string
	challenge    grant.Challenge
	loginHint    string
	forceConsent bool
	openID       openIDRequest
	// dpopKey is dpop_jkt.
	dpopKey string
}

// maxLoginHintSize fits any email address (RFC 5321 §4.5.3.1).
const maxLoginHintSize = 320

var challengeEncoding = base64.RawURLEncoding.Strict()

// readRequest checks an authorization query (RFC 6749 §4.1.1), and looks its client up afresh.
// Once the redirect URI is verified it sets b.request. Only from then on may errors go to the
// client (§4.1.2.1).
func (b *browser) readRequest(ctx context.Context, query string) error {
	params, err := httpapi.ParseParams(query)
	if err != nil {
		return err
	}
	if b.forDevice {
		return b.readDeviceRequest(ctx, params)
	}
	if err := cmp.Or(httpapi.RequireSingle(params, "client_id", "redirect_uri"), httpapi.RequirePresent(params, "client_id")); err != nil {
		return err
	}
	b.useLocales(params.Get("ui_locales"))
	b.event.SetClaimedClient(params.Get("client_id"))
	req := &authRequest{state: params.Get("state"), loginHint: params.Get("login_hint")}
	req.client, err = b.clients.Lookup(b.lookups.Attach(ctx, params.Get("client_id")), params.Get("client_id"))
	if err != nil {
		return err
	}
	b.lookups.Found.Add(req.client.ID())
	if req.redirect, err = b.clients.Redirect(req.client, params.Get("redirect_uri")); err != nil {
		return err
	}
	b.request = req

	err = cmp.Or(
		b.refuseRequestObject(params),
		httpapi.RequireSingle(params, "response_type", "state", "scope", "code_challenge", "code_challenge_method", "prompt", "max_age", "login_hint"),
		httpapi.RequirePresent(params, "response_type"))
	if err != nil {
		return err
	}
	if b.prompt, err = parsePrompt(params); err != nil {
		return err
	}
	if len(req.loginHint) > maxLoginHintSize {
		return catalog.MalformedRequest.Withf("The login_hint is over the limit of %d bytes.", maxLoginHintSize)
	}
	if params.Get("response_type") != "code" || !b.hasSignIn() {
		return catalog.UnsupportedResponseType
	}
	if !req.client.May(clients.AuthorizationCode) {
		return catalog.GrantTypeNotAllowed
	}
	if req.challenge, err = readChallenge(params); err != nil {
		return err
	}
	if req.dpopKey, err = b.readDPoPKey(params); err != nil {
		return err
	}
	req.forceConsent = b.prompt.consent
	if req.resource, err = b.resources.Requested(ctx, params["resource"], b.resources.Only()); err != nil {
		return err
	}
	b.event.Resource = req.resource.Address()
	req.scopes, err = req.resource.Scopes.Choose(params.Get("scope"), req.client.Scopes)
	return cmp.Or(err, b.readOpenID(req, params))
}

// readChallenge returns the PKCE challenge (RFC 7636 §4.3). The plain method is not offered.
func readChallenge(params url.Values) (grant.Challenge, error) {
	challenge, err := challengeEncoding.DecodeString(params.Get("code_challenge"))
	if err != nil || len(challenge) != len(grant.Challenge{}) || params.Get("code_challenge_method") != "S256" {
		return grant.Challenge{}, catalog.PKCERequired
	}
	return grant.Challenge(challenge), nil
}

// query returns the request with every default spelled out: all that the person approves.
func (req *authRequest) query() string {
	if req.device != nil {
		return req.device.query(req.scope())
	}
	params := url.Values{
		"response_type":         {"code"},
		"client_id":             {req.client.ID()},
		"redirect_uri":          {req.redirect.String()},
		"resource":              {req.resource.URL},
		"scope":                 {req.scope()},
		"code_challenge":        {challengeEncoding.EncodeToString(req.challenge[:])},
		"code_challenge_method": {"S256"},
		"state":                 {req.state},
		"login_hint":            {req.loginHint},
		"nonce":                 {req.openID.nonce},
		hintedSubParam:          {req.openID.shortHint},
		"dpop_jkt":              {req.dpopKey},
	}
	if req.forceConsent {
		params.Set("prompt", "consent")
	}
	maps.DeleteFunc(params, func(_ string, values []string) bool { return values[0] == "" })
	return params.Encode()
}

// narrowedTo returns the ID of the resource if access to it is narrower than its URL says: it is
// one customer's, has workspaces, or takes a DPoP key. Otherwise it is empty.
func (req *authRequest) narrowedTo() string {
	if req.resource.IsResolved() || req.resource.HasWorkspaces || req.dpopKey != "" || req.client.RequiresDPoP {
		return req.resource.ID
	}
	return ""
}

func (req *authRequest) clientInfo() ClientInfo {
	info := clientInfo(req.client.ID(), req.client.Name, req.client.Kind)
	if req.device != nil {
		return info.onDevice()
	}
	return info
}

// responseURL returns the client's redirect with an answer, the state and the issuer.
func (b *browser) responseURL(req *authRequest, answer url.Values) string {
	answer.Set("iss", b.urls.Identifier) // RFC 9207 §2
	if req.state != "" {
		answer.Set("state", req.state)
	}
	return req.redirect.With(answer)
}
