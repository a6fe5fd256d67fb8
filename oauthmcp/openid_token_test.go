package oauthmcp_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func TestAnIDTokenSaysWhoSignedInAndARefreshRepeatsIt(t *testing.T) {
	inOpenIDWorld(t, func(t *testing.T, w *openIDWorld) {
		const nonce = "n-0S6 +/=é"
		tokens := w.app.SignIn("alice", "scope", "profile email openid", "nonce", nonce)
		first := idClaims(w.Server, tokens)
		if first.Iss != testkit.Issuer || first.Aud != w.app.ID || first.Nonce != nonce || first.Iat != time.Now().Unix() || first.Exp != first.Iat+600 ||
			first.Name != "Alice Liddell" || first.Email != "alice@example.com" || !first.isVerified() || *first.AuthTime != w.alice.SignedInAt.Unix() {
			t.Errorf("got %+v", first)
		}
		// Clients keep this as the person's ID, so it must never change.
		if first.Sub != "c2ce11c666bf07d1edd958daf568ae73" {
			t.Errorf("sub is %s", first.Sub)
		}
		if p := w.Call(tokens.AccessToken).Principal(); tokens.Scope != "notes:read "+allOpenID || fmt.Sprint(p.Scopes) != "[notes:read]" {
			t.Errorf("the response has %q, and the tool sees %v", tokens.Scope, p.Scopes)
		}
		if approved := w.Events(oauthmcp.EventApproved)[0]; strings.Join(approved.Scopes, " ") != tokens.Scope || strings.Contains(w.Log(), "alice@") {
			t.Errorf("the approval is of %v, and the log is:\n%s", approved.Scopes, w.Log())
		}

		time.Sleep(2 * time.Hour)
		next := idClaims(w.Server, w.app.Refresh(tokens.RefreshToken))
		if next.Sub != first.Sub || next.Aud != first.Aud || *next.AuthTime != *first.AuthTime || next.Nonce != "" || next.Iat != time.Now().Unix() {
			t.Errorf("a refresh gave %+v", next)
		}
	})
}

func TestEachScopeSharesOnlyItsOwnClaims(t *testing.T) {
	inOpenIDWorld(t, func(t *testing.T, w *openIDWorld) {
		for _, tt := range []struct{ user, scope, name, email string }{
			{"alice", "openid", "", ""},
			{"alice", "openid email", "", "alice@example.com"},
			{"alice", "openid profile", "Alice Liddell", ""},
			{"bob", allOpenID, "", ""},
		} {
			tokens := w.app.SignIn(tt.user, "scope", tt.scope)
			for _, got := range []personClaims{idClaims(w.Server, tokens), userInfoOf(w.Server, tokens)} {
				if got.Name != tt.name || got.Email != tt.email || (got.EmailVerified == nil) != (tt.email == "") || len(got.Sub) != 32 {
					t.Errorf("%+v: got %+v", tt, got)
				}
			}
		}
		tokens := w.app.SignIn("alice", "scope", "email profile")
		if askUserInfo(w.Server, tokens.AccessToken).Fails(403, "insufficient_scope"); idTokenOf(tokens) != "" || tokens.Scope != "notes:read" {
			t.Errorf("without openid: %s", tokens.Body)
		}
	})
}

func TestARefreshCanNarrowOpenIDsScopesAndNeverWidenThem(t *testing.T) {
	inOpenIDWorld(t, func(t *testing.T, w *openIDWorld) {
		tokens := w.app.SignIn("alice", "scope", "notes:read openid email")
		for _, tt := range []struct{ asked, want string }{
			{"openid", "notes:read openid"}, {"notes:read", "notes:read"}, {"notes:read email", "notes:read"},
			{allOpenID, "notes:read openid email"}, {"offline_access", "notes:read openid email"}, {"", "notes:read openid email"},
		} {
			tokens = w.app.Refresh(tokens.RefreshToken, "scope", tt.asked).OK()
			info, isOpenID := askUserInfo(w.Server, tokens.AccessToken), strings.Contains(tt.want, "openid")
			if tokens.Scope != tt.want || (idTokenOf(tokens) != "") != isOpenID || (info.Status == 200) != isOpenID ||
				strings.Contains(info.Body, "alice@") != strings.Contains(tt.want, "email") || strings.Contains(info.Body, "Liddell") {
				t.Errorf("%+v: got %q and %s", tt, tokens.Scope, info.Body)
			}
		}
		if plain := w.app.Refresh(w.app.SignIn("alice").RefreshToken, "scope", "notes:read openid"); idTokenOf(plain) != "" {
			t.Errorf("a refresh added openid: %s", plain.Body)
		}
	})
}

func TestAClientsScopesLimitOpenIDs(t *testing.T) {
	limit := func(scopes ...string) testkit.Option {
		return preregister(oauthmcp.Client{ID: "app", RedirectURIs: []string{testkit.RedirectURI}, Scopes: append(scopes, "notes:read")})
	}
	inOpenIDWorld(t, func(t *testing.T, w *openIDWorld) {
		c := &testkit.Client{Server: w.Server, ID: "app", RedirectURI: testkit.RedirectURI}
		tokens := c.SignIn("alice", "scope", allOpenID)
		if got := userInfoOf(w.Server, tokens); tokens.Scope != "notes:read openid email" || got.Name != "" || got.Email == "" {
			t.Errorf("got %q and %+v", tokens.Scope, got)
		}
		later := w.Another(limit())
		askUserInfo(later, tokens.AccessToken).Fails(403, "insufficient_scope")
		if refreshed := c.At(later).Refresh(tokens.RefreshToken); idTokenOf(refreshed) != "" {
			t.Errorf("got %s", refreshed.Body)
		}
	}, limit("openid", "email"))
}

func TestAuthTimeIsClaimedOnlyIfTheLoginGaveOne(t *testing.T) {
	inOpenIDWorld(t, func(t *testing.T, w *openIDWorld) {
		for _, unknown := range []time.Time{{}, time.Unix(0, 0)} {
			w.alice.SignedInAt = unknown
			if got := idClaims(w.Server, w.app.SignIn("alice", "scope", "openid")); got.AuthTime != nil {
				t.Errorf("auth_time is %d", *got.AuthTime)
			}
		}
		// This login is asked for a fresh sign-in, and does not say whether it made one.
		if got := idClaims(w.Server, w.app.SignIn("bob", "scope", "openid", "max_age", "0")); got.AuthTime != nil {
			t.Errorf("with max_age, auth_time is %d", *got.AuthTime)
		}
		w.alice.SignedInAt = time.Now().Add(time.Minute)
		if got := idClaims(w.Server, w.app.SignIn("alice", "scope", "openid")); *got.AuthTime != time.Now().Unix() {
			t.Errorf("a login's clock that is ahead gave %d", *got.AuthTime)
		}
	})
}

func TestOnlyTheHostCallsAnAddressVerified(t *testing.T) {
	signedInAt := time.Now().Add(-time.Hour)
	identity := oauthmcp.Identity{Issuer: "https://sso.example", Subject: "a", Name: "Alice", Email: "alice@sso.example", EmailVerified: true}
	for name, tt := range map[string]struct {
		account    oauthmcp.User
		signedInAt time.Time
		email      string
		verified   bool
	}{
		"the provider's word":    {email: "alice@sso.example"},
		"no address to vouch on": {account: oauthmcp.User{EmailVerified: true, SignedInAt: signedInAt}, email: "alice@sso.example"},
		"the host's, unverified": {account: oauthmcp.User{Subject: "alice", Email: "a@host.example"}, email: "a@host.example"},
		"the host's word":        {oauthmcp.User{Email: "alice@sso.example", EmailVerified: true}, signedInAt, "alice@sso.example", true},
	} {
		identity.SignedInAt = tt.signedInAt
		provider := &scriptedProvider{identify: func() (oauthmcp.Identity, error) { return identity, nil }}
		s := testkit.New(t, withOpenID, provider.only, func(c *oauthmcp.Config) {
			c.Authenticator = nil
			c.Accounts = oauthmcp.AccountLinkerFunc(func(context.Context, oauthmcp.ExternalUser) (oauthmcp.User, error) { return tt.account, nil })
		})
		got := idClaims(s, s.Client().SignIn("", "scope", allOpenID, "nonce", "n"))
		if got.Email != tt.email || *got.EmailVerified != tt.verified || got.Name != "Alice" || got.Nonce != "n" || (got.AuthTime == nil) != tt.signedInAt.IsZero() {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestACustomersProviderCannotSignAnyoneInAsTheWholeAccount(t *testing.T) {
	inSaaS(t, func(t *testing.T, s *saas) {
		own := idClaims(s.Server, s.connect("dual", testkit.Resource, "acme", "scope", "openid"))
		elsewhere := idClaims(s.Server, s.connect("dual", testkit.Resource, "globex", "scope", "openid"))
		tokens := s.connect("", acmeURL, "", "scope", "openid email")
		vouched := userInfoOf(s.Server, tokens)
		if subject := s.callAt(acmeURL, tokens.AccessToken).Principal().Subject; subject != "dual" || own.Sub != elsewhere.Sub || vouched.Sub == own.Sub {
			t.Errorf("%s has the subs %s, %s and %s", subject, own.Sub, elsewhere.Sub, vouched.Sub)
		}
		if vouched.Email != "alice@acme.example" || vouched.isVerified() {
			t.Errorf("got %+v", vouched)
		}
		s.change(func(customers map[string]*customer) { delete(customers, "acme") })
		time.Sleep(2 * time.Minute)
		askUserInfo(s.Server, tokens.AccessToken).Fails(401, "invalid_token")
	}, withOpenID, withoutEnterprise, func(c *oauthmcp.Config) {
		c.Accounts = oauthmcp.AccountLinkerFunc(func(context.Context, oauthmcp.ExternalUser) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "dual"}, nil
		})
	})
}

func TestACustomersProviderGetsAVerifiedAddressOnlyAtItsOwnDomains(t *testing.T) {
	var email string
	var domains []string
	inSaaS(t, func(t *testing.T, s *saas) {
		isVerified := func(address string) bool {
			email = address
			return idClaims(s.Server, s.connect("", acmeURL, "", "scope", "openid email")).isVerified()
		}
		if isVerified("dual@acme.example") {
			t.Error("an address is verified without EmailDomains")
		}
		domains = []string{"acme.example"}
		for address, want := range map[string]bool{
			"dual@acme.example": true, "dual@ACME.example": true,
			"dual@globex.example": false, "dual@notacme.example": false, "dual@globex.example@acme.example": false,
		} {
			if got := isVerified(address); got != want {
				t.Errorf("%s: email_verified is %v", address, got)
			}
		}
	}, withOpenID, withoutEnterprise, func(c *oauthmcp.Config) {
		c.Accounts = oauthmcp.AccountLinkerFunc(func(context.Context, oauthmcp.ExternalUser) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "dual", Email: email, EmailVerified: true}, nil
		})
		customers := c.ProviderResolver
		c.ProviderResolver = oauthmcp.ProviderResolverFunc(func(ctx context.Context, q oauthmcp.ProviderQuery) (oauthmcp.TenantProvider, error) {
			p, err := customers.ResolveProvider(ctx, q)
			p.EmailDomains = domains
			return p, err
		})
	})
}

func TestADeviceGetsAnIDToken(t *testing.T) {
	inOpenIDWorld(t, func(t *testing.T, w *openIDWorld) {
		c := w.DeviceClient()
		device := c.StartDevice("scope", "openid email")
		page := device.Consent("alice")
		wantText(t, page.Text(), "Read your notes", "See your email address: alice@example.com")
		w.Submit(page, "decision", "allow")
		tokens := device.Poll()
		if got := idClaims(w.Server, tokens); got.Aud != c.ID || !got.isVerified() || got.Name != "" || got.Sub != userInfoOf(w.Server, tokens).Sub {
			t.Errorf("got %+v", got)
		}
		if plain := c.StartDevice().Allow("alice").Poll(); idTokenOf(plain) != "" {
			t.Errorf("unasked: %s", plain.Body)
		}
	}, testkit.DeviceFlow)
}

func TestAnIDTokenAndAnAccessTokenAreNeverTakenForEachOther(t *testing.T) {
	inOpenIDWorld(t, func(t *testing.T, w *openIDWorld) {
		// This client's ID makes its ID tokens' audience that of a resource which trusts this issuer.
		const other = "https://other.example/mcp"
		c := &testkit.Client{Server: w.Server, ID: other, RedirectURI: testkit.RedirectURI}
		tokens := c.SignIn("alice", "scope", "openid")
		idToken := idTokenOf(tokens)

		w.Call(idToken).Fails(401, "invalid_token")
		askUserInfo(w.Server, idToken).Fails(401, "invalid_token")
		c.Refresh(idToken).Fails(400, "invalid_refresh_token")
		trusting := w.Another(withoutOpenID, func(c *oauthmcp.Config) {
			c.Issuer, c.Resources[0].URL, c.Clients = "https://other.example", other, nil
			c.OutsideIssuers = []oauthmcp.OutsideIssuer{{Issuer: testkit.Issuer}}
		})
		wantText(t, trusting.Call(idToken).Fails(401, "invalid_token").Description, "typ")

		w.Seen(c.Authorize("alice", "id_token_hint", tokens.AccessToken)).Fails(303, "invalid_id_token_hint")
		w.Seen(c.Authorize("alice", "id_token_hint", idToken)).OK()
		w.Call(tokens.AccessToken).OK()
	}, func(c *oauthmcp.Config) {
		c.Clients = []oauthmcp.Client{{ID: "https://other.example/mcp", RedirectURIs: []string{testkit.RedirectURI}}}
	})
}

// A replica with OpenID off ignores all that a release without it does.
func TestAReplicaWithoutOpenIDSharesNothingAndApprovesNothingUnseen(t *testing.T) {
	inOpenIDWorld(t, func(t *testing.T, w *openIDWorld) {
		old := w.Another(withoutOpenID)
		tokens := w.app.SignIn("alice", "scope", allOpenID)
		if p := old.Call(tokens.AccessToken).Principal(); !slices.Equal(p.Scopes, []string{"notes:read"}) {
			t.Errorf("its tool sees %v", p.Scopes)
		}
		there := w.app.At(old).Refresh(tokens.RefreshToken)
		if idTokenOf(there) != "" || there.Scope != "notes:read" || old.Do("GET", old.Endpoint("userinfo"), "").Status != 404 {
			t.Errorf("it answered %s", there.Body)
		}
		askUserInfo(w.Server, there.AccessToken).Fails(403, "insufficient_scope")
		if back := w.app.Refresh(there.RefreshToken); !userInfoOf(w.Server, back).isVerified() {
			t.Errorf("the next refresh gave %s", back.Body)
		}

		answerAt := func(shown, answered *testkit.Server, more ...string) *testkit.Response {
			b := shown.Browser("alice")
			page := shown.Open(b, w.app.AuthorizeURL(more...))
			b.Client.Transport = answered
			return answered.Seen(answered.Submit(page, "decision", "allow"))
		}
		answerAt(old, w.Server, "scope", allOpenID).Fails(400, "form_expired")
		answerAt(w.Server, old, "scope", allOpenID).Fails(400, "form_expired")
		answerAt(w.Server, old, "id_token_hint", idTokenOf(tokens)).Fails(400, "form_expired")
		answerAt(w.Server, old).Fails(303, "")
		answerAt(old, w.Server).Fails(303, "")
	})
}
