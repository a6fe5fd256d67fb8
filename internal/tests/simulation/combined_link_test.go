package simulation_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

// useLink is a tool that needs files. If it is given an address, its caller links an account there.
func (h *history) useLink(a *access) {
	p, ok := h.verify(a)
	if !ok {
		return
	}
	key := linkKey{a.subject, a.tenant()}
	address := h.fetchLink("fetch link", a, p, key, func(*link) verdict { return h.admission(a) })
	if address == "" || h.admission(a) != allowed {
		return
	}
	h.beginLink(a)
	h.server.FollowLink(a.subject, address)
}

// beginLink has the person sign in to another account at files, and tells the model of its link.
func (h *history) beginLink(a *access) {
	l := &link{account: fmt.Sprint("account ", len(h.log)), asker: *cmp.Or(a.parent, a)}
	l.asker.row = h.rows[l.asker.resource]
	h.idps[files].SignIn(oauthmcptest.Claims{"sub": l.account})
	h.links[linkKey{a.subject, a.tenant()}] = l
	h.note("%v links %s", a, l.account)
}

func (h *history) runJob(key linkKey) {
	h.note("%+v", key)
	h.fetchLink("job", nil, oauthmcp.Principal{Subject: key.subject, Tenant: key.tenant}, key, func(l *link) verdict { return h.forJob(key, l) })
}

// fetchLink judges a request for the token of a link, and returns the address at which to make one, if any.
func (h *history) fetchLink(what string, a *access, p oauthmcp.Principal, key linkKey, admission func(*link) verdict) (address string) {
	var token *oauth2.Token
	if h.judge(what, a, h.ofLink(key, admission), h.despiteOutage(func() (got answer) {
		token, address, got = fetchToken(context.Background(), h.server, p)
		return got
	})) {
		h.checkAccount(h.links[key], token)
	}
	return address
}

func fetchToken(ctx context.Context, s *testkit.Server, p oauthmcp.Principal) (token *oauth2.Token, address string, got answer) {
	token, err := s.UpstreamToken(oauthmcp.NewContext(ctx, p), files)
	if required, ok := errors.AsType[*oauthmcp.LinkRequiredError](err); ok {
		return nil, required.URL, answer{detail: "not linked"}
	}
	return token, "", answer{yes: err == nil, outage: err != nil && !errors.Is(err, oauthmcp.ErrDenied), detail: fmt.Sprint(err)}
}

func (h *history) checkAccount(l *link, token *oauth2.Token) {
	r := h.server.Do(http.MethodGet, issuerOf(files)+"/userinfo", "", "Authorization", "Bearer "+token.AccessToken)
	if got := testkit.Decode[struct{ Sub string }](r.OK()).Sub; got != l.account {
		h.t.Fatalf("got the token of %s, and the link is to %s", got, l.account)
	}
}
