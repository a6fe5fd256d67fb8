package simulation_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

var ownKey, thiefsKey = testkit.NamedProofKey("the client's"), testkit.NamedProofKey("a thief's")

// newAccess chooses what someone asks for. Most of it fits together.
func (h *history) newAccess() *access {
	a := &access{subject: pick(h, people...), client: pick(h, jotter, scribe), workspace: pick(h, workspaces...), key: pick(h, nil, nil, ownKey)}
	a.resource = pick(h, testkit.Resource, testkit.Resource, urlOf(a.tenant()), urlOf(a.tenant()), urlOf(pick(h, customers...)))
	return a
}

func (h *history) add(a *access) {
	a.number, a.row = len(h.accesses)+1, h.rows[a.resource]
	h.accesses = append(h.accesses, a)
	h.note("%v", a)
}

func (h *history) clientOf(a *access, key *testkit.ProofKey) *testkit.Client {
	c := &testkit.Client{Server: h.server, ID: a.client, RedirectURI: testkit.RedirectURI}
	switch a.way {
	case byExchange:
		c = h.server.ResourceServer()
	case byIDJAG:
		c.Secret = agentSecret
	}
	if key != nil {
		return c.With(key)
	}
	return c
}

// A tokenRequest can be sent to any replica.
type tokenRequest func(*testkit.Server) *testkit.Response

// getTokens judges a token request, and gives a its tokens.
func (h *history) getTokens(what string, a *access, want verdict, request tokenRequest) bool {
	var r *testkit.Response
	if !h.judge(what, a, want, h.despiteOutage(func() answer { r = request(h.server); return answerOf(r) })) {
		return false
	}
	h.keepTokens(a, r)
	return true
}

func (h *history) keepTokens(a *access, r *testkit.Response) {
	if idToken := testkit.Decode[map[string]any](r)["id_token"]; (r.TokenType == "DPoP") != (a.key != nil) || (idToken != nil && !a.openID) {
		h.t.Fatalf("%v got %s", a, r.Body)
	}
	a.accessToken, a.refreshToken, a.expiresAt = r.AccessToken, r.RefreshToken, time.Now().Add(time.Duration(r.ExpiresIn)*time.Second)
}

func (h *history) signIn(a *access) {
	if redeem := h.approve(a); redeem != nil {
		r := redeem(h.server) // with no outage, since a code whose answer is lost is spent
		h.judge("redeem", a, allowed, answerOf(r))
		h.keepTokens(a, r)
		h.add(a)
	}
}

// approve takes a person through the pages, and returns nil if they are refused.
func (h *history) approve(a *access) (redeem tokenRequest) {
	a.way, a.openID, a.voucher = pick(h, byCode, byDevice), h.chance(50), pick(h, "", "", a.tenant(), a.tenant(), pick(h, customers...))
	if a.way == byDevice && a.voucher != "" && a.resource != testkit.Resource {
		a.resource = urlOf(a.voucher) // or that resource's own provider would be asked
	}
	user, scope := a.subject, "notes:read"
	if a.voucher != "" {
		user, a.provider, a.usedProvider = "", h.providers[a.voucher], true
		h.idps[a.voucher].SignIn(oauthmcptest.Claims{"sub": a.subject, "email": a.subject + "@example.com", "email_verified": true})
		if offered := h.workspacesOf(a.subject, a.voucher); len(offered) == 1 {
			a.workspace = offered[0] // they are not asked
		}
	}
	if a.openID {
		scope += " openid email"
	}
	var page *oauthmcptest.Page
	client := h.clientOf(a, a.key)
	if a.way == byCode {
		page = h.allow(client.Authorize(user, "resource", a.resource, "scope", scope, "login_hint", a.voucher), a.workspace)
		redeem = func(s *testkit.Server) *testkit.Response { return client.At(s).Redeem(page.Answer.Get("code")) }
	} else {
		d := client.StartDevice("resource", a.resource, "scope", scope)
		if page = h.server.Open(h.server.Browser(user), h.server.Endpoint("device")+"?tenant="+a.voucher); user == "" {
			page = h.server.Submit(page, "", "")
		}
		if page.Status == http.StatusOK { // someone who is not in the directory does not get this far
			page = h.allow(h.server.Type(page, d.UserCode), a.workspace)
		}
		redeem = func(s *testkit.Server) *testkit.Response { return d.At(s).Poll() }
	}
	got := answerOf(h.server.Seen(page))
	got.yes = isApproved(page)
	if !h.judge("sign in", a, h.admission(a), got) {
		return nil
	}
	return redeem
}

func isApproved(page *oauthmcptest.Page) bool {
	return page.Answer.Has("code") || page.URL.Query().Get("result") == "allowed"
}

// allow posts a workspace, offered or not, on the consent page and on the one that may follow a provider.
func (h *history) allow(page *oauthmcptest.Page, workspace string) *oauthmcptest.Page {
	for range 2 {
		if page.Status == http.StatusOK && !isApproved(page) {
			page.Fields.Set("workspace", workspace)
			page = h.server.Submit(page, "decision", "allow")
		}
	}
	return page
}

func (h *history) issueOldToken(a *access) {
	a.way, a.refreshToken = byOldToken, fmt.Sprint("old token ", len(h.oldTokens))
	old := oauthmcp.OldGrant{
		ClientID: a.client, User: oauthmcp.User{Subject: a.subject, SignedInAt: time.Now()},
		Scopes: []string{"notes:read"}, Resource: a.resource, Workspace: a.workspace,
	}
	if a.key = pick(h, nil, ownKey); a.key != nil {
		old.DPoPKey = a.key.Thumbprint()
	}
	h.oldTokens[a.refreshToken] = old
	h.add(a)
}

func (h *history) issueOutsideToken(a *access) {
	a.way, a.client, a.voucher, a.expiresAt = byOutside, theirClient, pick(h, "", acme), time.Now().Add(2*time.Minute)
	claims := oauthmcptest.Claims{
		"sub": a.subject, "aud": a.resource, "client_id": a.client, "scope": "notes:read", "workspace": a.workspace, "exp": a.expiresAt.Unix(),
	}
	if a.key != nil {
		claims["cnf"] = map[string]string{"jkt": a.key.Thumbprint()}
	}
	a.accessToken = h.idps[cmp.Or(a.voucher, vendor)].Sign("at+jwt", claims)
	h.add(a)
}

func (h *history) presentWorkload(a *access) {
	a.way, a.subject, a.client, a.workspace = byWorkload, machine, publisher, workspaces[0]
	assertion := h.idps[platform].Sign("JWT", oauthmcptest.Claims{"sub": publisher, "aud": testkit.Issuer})
	if h.getTokens("sign in", a, h.admission(a), func(*testkit.Server) *testkit.Response {
		return h.clientOf(a, a.key).Post("token", "grant_type", jwtBearer, "assertion", assertion, "resource", a.resource)
	}) {
		h.add(a)
	}
}

// idJAGRequest has acme vouch for someone. Unless it names their workspace, they must have just one.
func (h *history) idJAGRequest(a *access) (tokenRequest, verdict) {
	a.way, a.client, a.voucher = byIDJAG, agent, acme
	claims := oauthmcptest.Claims{"sub": a.subject, "aud": testkit.Issuer, "client_id": agent, "resource": a.resource}
	if a.key != nil && h.chance(50) {
		claims["cnf"] = map[string]string{"jkt": a.key.Thumbprint()}
	}
	offered, ofChoice := h.workspacesOf(a.subject, acme), allowed
	switch {
	case h.chance(75):
		claims["team"] = a.workspace
	case len(offered) == 1:
		a.workspace = offered[0]
	default:
		ofChoice = "no single workspace"
	}
	client, assertion := h.clientOf(a, a.key), h.idps[acme].Sign("oauth-id-jag+jwt", claims)
	return func(s *testkit.Server) *testkit.Response {
		return client.At(s).Post("token", "grant_type", jwtBearer, "assertion", assertion)
	}, firstRefusal(ofChoice, h.admission(a))
}

func (h *history) presentIDJAG(a *access) {
	if request, want := h.idJAGRequest(a); h.getTokens("sign in", a, want, request) {
		h.add(a)
	}
}

// someKey is mostly the access's own.
func (h *history) someKey(a *access) (*testkit.ProofKey, verdict) {
	if a.key != nil && h.chance(25) {
		return pick(h, nil, thiefsKey), "without its key"
	}
	return a.key, allowed
}

func (h *history) refresh(a *access) {
	what := "refresh"
	if a.accessToken == "" {
		what, a.row = "move in", h.rows[a.resource]
	}
	key, ofKey := h.someKey(a)
	h.getTokens(what, a, firstRefusal(ofKey, h.admission(a)), h.refreshRequest(a, key))
}

func (h *history) refreshRequest(a *access, key *testkit.ProofKey) tokenRequest {
	client, token := h.clientOf(a, key), a.refreshToken
	return func(s *testkit.Server) *testkit.Response { return client.At(s).Refresh(token) }
}

func (h *history) exchangeRequest(parent *access) (*access, tokenRequest) {
	a := &access{
		way: byExchange, subject: parent.subject, client: parent.client, workspace: parent.workspace, resource: testkit.Archive,
		voucher: parent.voucher, provider: parent.provider, usedProvider: parent.usedProvider, key: pick(h, nil, ownKey), parent: parent,
	}
	client := h.clientOf(a, a.key)
	return a, func(s *testkit.Server) *testkit.Response { return client.At(s).Exchange(parent.accessToken) }
}

func (h *history) exchange(parent *access) {
	a, request := h.exchangeRequest(parent)
	want := firstRefusal(
		refusedIf(parent.way == byOutside || parent.way == byExchange, "not one that can be exchanged"), refusedIf(parent.key != nil, "bound"),
		h.admission(parent), parent.expiry(),
	)
	if h.getTokens("exchange", a, want, request) {
		h.add(a)
	}
}

func authorization(a *access, key *testkit.ProofKey, address string) []string {
	if key == nil {
		return []string{"Authorization", "Bearer " + a.accessToken}
	}
	return []string{"Authorization", "DPoP " + a.accessToken, "DPoP", key.Proof(http.MethodGet, address, a.accessToken)}
}

// get sends the very same request again after an outage, with the same proof.
func (h *history) get(what string, a *access, address string, want verdict) (r *testkit.Response, ok bool) {
	key, ofKey := h.someKey(a)
	headers := authorization(a, key, address)
	ok = h.judge(what, a, firstRefusal(ofKey, want), h.despiteOutage(func() answer {
		r = h.server.Do(http.MethodGet, address, "", headers...)
		return answerOf(r)
	}))
	if ok && key != nil {
		h.judge("replay", a, "a spent proof", answerOf(h.server.Do(http.MethodGet, address, "", headers...)))
	}
	return r, ok
}

func (h *history) call(a *access) {
	address := a.resource
	if h.chance(15) {
		address = pick(h, testkit.Resource, testkit.Archive, urlOf(acme), urlOf(globex))
	}
	r, ok := h.get("call", a, address+pick(h, "", "/"), firstRefusal(refusedIf(address != a.resource, "at another resource"), h.atGuard(a)))
	if !ok {
		return
	}
	p := r.Principal()
	if p.Subject != a.subject || p.ClientID != a.client || p.Tenant != a.tenant() || p.Workspace != a.workspace ||
		(p.Actor != "") != (a.way == byExchange) || !slices.Equal(p.Scopes, []string{"notes:read"}) {
		h.t.Fatalf("%v is taken for %s", a, r.Body)
	}
}

func (h *history) introspect(a *access) {
	var got struct {
		Active                 bool
		Sub, Tenant, Workspace string
		Cnf                    struct{ Jkt string }
	}
	want := firstRefusal(refusedIf(a.way == byOutside || a.way == byExchange, "not the asker's to know"), h.atGuard(a))
	active := h.judge("introspect", a, want, h.despiteOutage(func() answer {
		r := h.server.ResourceServer().Introspect(a.accessToken)
		if r.Status != http.StatusOK {
			return answer{outage: true, detail: r.ErrorID()}
		}
		return answer{yes: json.Unmarshal([]byte(r.Body), &got) == nil && got.Active}
	}))
	if active && (got.Sub != a.subject || got.Tenant != a.tenant() || got.Workspace != a.workspace || (got.Cnf.Jkt != "") != (a.key != nil)) {
		h.t.Fatalf("%v is described as %+v", a, got)
	}
}

func (h *history) askUserInfo(a *access) {
	r, ok := h.get("UserInfo", a, h.server.Endpoint("userinfo"), firstRefusal(h.admission(a), a.expiry()))
	if ok && testkit.Decode[map[string]any](r)["email_verified"] == true {
		h.t.Fatalf("%v has an address that the host never verified: %s", a, r.Body)
	}
}

// requestOf is a GET at the access's resource, for the guard itself.
func requestOf(a *access) *http.Request {
	r := httptest.NewRequest(http.MethodGet, a.resource, nil)
	for pair := range slices.Chunk(authorization(a, a.key, a.resource), 2) {
		r.Header.Set(pair[0], pair[1])
	}
	return r
}

func (h *history) verify(a *access) (oauthmcp.Principal, bool) {
	p, err := h.server.Verify(requestOf(a))
	return p, h.judge("verify", a, h.atGuard(a), answer{yes: err == nil, detail: fmt.Sprint(err)})
}
