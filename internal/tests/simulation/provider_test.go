package simulation

import (
	"context"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// upstreamLife is that of a provider's access token.
const upstreamLife = 20 * time.Second

// signInAgain is in the provider's address when the server wants a fresh sign-in. That counts as a no.
const signInAgain = "again"

// A session is one sign-in at a provider. Its tokens name the approval that began it.
type session struct {
	// rotates is set if each refresh token works once.
	rotates bool
	// expiries has the expiry of each access token. The last one came with the current refresh token.
	expiries []time.Time
	// lost is when a rotated refresh token was lost, if one was.
	lost moment
}

func tokenName(approval *op, number int) string { return fmt.Sprint(approval.number, " ", number) }

// findToken is the inverse of tokenName.
func (r *run) findToken(name string) (approval *op, number int) {
	var approvalNumber int
	if _, err := fmt.Sscan(name, &approvalNumber, &number); err != nil {
		panic(err)
	}
	return r.history[approvalNumber-1], number
}

func issueUpstream(approval *op) *oauth2.Token {
	s := approval.session
	s.expiries = append(s.expiries, time.Now().Add(upstreamLife))
	name := tokenName(approval, len(s.expiries)-1)
	return &oauth2.Token{AccessToken: name, RefreshToken: name, Expiry: newest(s.expiries)}
}

// A provider is an organization's oauthmcp.Provider.
type provider struct{ org org }

func (p provider) Info() oauthmcp.ProviderInfo {
	info := oauthmcp.ProviderInfo{ID: string(p.org), Name: string(p.org)}
	if p.org == social {
		info.ConfirmEvery = confirmEvery
	}
	return info
}

func (p provider) SignInURL(_ context.Context, in oauthmcp.ProviderSignIn) (string, error) {
	if in.Fresh {
		return p.org.issuer() + "?" + signInAgain, nil
	}
	return in.RedirectURL + "?state=" + in.State, nil
}

func (p provider) Identify(ctx context.Context, _ oauthmcp.ProviderSignIn, _ url.Values) (oauthmcp.Identity, error) {
	o := opOf(ctx)
	return read(opOf(ctx), theProvider, "Identify", func() (oauthmcp.Identity, error) {
		if o.run.removed[o.person] {
			return oauthmcp.Identity{}, oauthmcp.ErrDenied
		}
		return oauthmcp.Identity{
			Issuer: p.org.issuer(), Subject: o.name, Email: o.email(), EmailVerified: true, SignedInAt: o.signedInAt, Token: issueUpstream(o),
		}, nil
	})
}

func (provider) Refresh(ctx context.Context, t *oauth2.Token) (*oauth2.Token, error) {
	o := opOf(ctx)
	r := o.run
	approval, number := r.findToken(t.RefreshToken)
	s := approval.session
	return read(opOf(ctx), theProvider, "Refresh", func() (*oauth2.Token, error) {
		removed, spent := r.removed[approval.person], s.rotates && number != len(s.expiries)-1
		// No outage reaches shortcutReplica, so to it a replica that cannot save its token is dead.
		holderSeemsDead := spent && o.replica.number == shortcutReplica && r.down != ""
		if s.lost.step == 0 && (holderSeemsDead || s.rotates && r.replyIsLost) {
			s.lost = r.now()
		}
		if removed || spent {
			return nil, oauthmcp.ErrDenied
		}
		r.afterUpstreamRefresh()
		return issueUpstream(approval), nil
	})
}

var hiddenField = regexp.MustCompile(`type="hidden" name="([^"]*)" value="([^"]*)"`)

// signInAtProvider allows the request on a consent page, and follows the browser to the provider and back.
func (s *server) signInAtProvider(ctx context.Context, consent *httptest.ResponseRecorder) *httptest.ResponseRecorder {
	if consent.Code != http.StatusOK {
		return consent
	}
	form := url.Values{"decision": {"allow"}}
	for _, field := range hiddenField.FindAllStringSubmatch(consent.Body.String(), -1) {
		form.Set(field[1], html.UnescapeString(field[2]))
	}
	cookie, _, _ := strings.Cut(consent.Header().Get("Set-Cookie"), ";")
	w := s.send(ctx, http.MethodPost, "/oauth/authorize", form.Encode(), "Cookie", cookie)
	callback, ok := strings.CutPrefix(w.Header().Get("Location"), testkit.Issuer)
	if !ok {
		return w
	}
	return s.send(ctx, http.MethodGet, callback, "", "Cookie", cookie)
}

// useUpstream is a tool that calls the provider, and returns the status of its MCP request.
func useUpstream(ctx context.Context, srv *oauthmcp.Server) int {
	o := opOf(ctx)
	// Requests that one check has let in together would otherwise race for the token.
	_ = pause(opOf(ctx), theTool, "tool", func() error { return nil })
	t, err := srv.UpstreamToken(ctx, string(o.grant.approval.org))
	switch {
	case errors.Is(err, oauthmcp.ErrDenied):
		return http.StatusUnauthorized
	case err != nil:
		return http.StatusServiceUnavailable
	}
	approval, number := o.run.findToken(t.AccessToken)
	if approval != o.grant.approval || !time.Now().Before(approval.session.expiries[number]) {
		return http.StatusBadGateway
	}
	return http.StatusOK
}
