package issuer_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/issuer"
)

const documentURL = "https://app.example.com/client.json"

// identity returns how a token request identified its client.
func (r request) identity() string {
	if encoded, ok := strings.CutPrefix(r.authorization, "Basic "); ok {
		pair, _ := base64.StdEncoding.DecodeString(encoded)
		plain, _ := url.QueryUnescape(string(pair))
		return "basic " + plain
	}
	return "body " + r.form().Get("client_id") + ":" + r.form().Get("client_secret")
}

func TestChoiceOfCredentials(t *testing.T) {
	for name, tt := range map[string]struct {
		held      issuer.Credentials // for the site, unless it names an issuer
		documents bool
		methods   []string
		want      string
	}{
		"pre-registered first": {issuer.Credentials{ClientID: "app", ClientSecret: "s"}, true, nil, "basic app:s"},
		"only post is offered": {issuer.Credentials{ClientID: "app", ClientSecret: "s"}, true, []string{"client_secret_post"}, "body app:s"},
		"explicit method":      {issuer.Credentials{ClientID: "app", ClientSecret: "s", AuthMethod: "client_secret_post"}, true, nil, "body app:s"},
		"then the document":    {issuer.Credentials{Issuer: "https://example.com", ClientID: "app", ClientSecret: "s"}, true, nil, "body " + documentURL + ":"},
		"then registration":    {issuer.Credentials{Issuer: "https://example.com", ClientID: "app", ClientSecret: "s"}, false, nil, "body dynamic:"},
		"expired":              {issuer.Credentials{ClientID: "app", ExpiresAt: time.Unix(1, 0)}, false, nil, "body dynamic:"},
	} {
		t.Run(name, func(t *testing.T) {
			s, c := newSite(t), newClient()
			s.metadata.ClientIDMetadataDocumentSupported, s.metadata.TokenEndpointAuthMethodsSupported = tt.documents, tt.methods
			s.routes["/register"] = reply(201, object{"client_id": "dynamic"})
			if tt.held.Issuer == "" {
				tt.held.Issuer = s.id()
			}
			c.Credentials, c.DocumentURL = []issuer.Credentials{tt.held}, documentURL
			signIn(t, c, s)
			if got := s.received("/token")[0].identity(); got != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
			if registered := len(s.received("/register")) > 0; registered != strings.Contains(tt.want, "dynamic") {
				t.Errorf("registered: %t", registered)
			}
		})
	}
}

func TestRegistrationRequest(t *testing.T) {
	for redirectURL, kind := range map[string]string{"http://localhost:1/cb": "native", "https://app.example.com/cb": "web"} {
		s := newSite(t)
		s.metadata.TokenEndpointAuthMethodsSupported = []string{"client_secret_post", "none"}
		begin(t, &issuer.Client{Name: "Test", RedirectURL: redirectURL}, s)
		var got object
		if err := json.Unmarshal([]byte(s.received("/register")[0].body), &got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(object{
			"client_name": "Test", "application_type": kind, "redirect_uris": []any{redirectURL}, "token_endpoint_auth_method": "none",
			"grant_types": []any{"authorization_code", "refresh_token"}, "response_types": []any{"code"},
		}, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestRegistersAgainWhenIssuerChanges(t *testing.T) {
	first, second, c := newSite(t), newSite(t), newClient()
	var saved []issuer.Credentials
	c.OnRegister = func(_ context.Context, cr issuer.Credentials) error {
		saved = append(saved, cr)
		return nil
	}
	signIn(t, c, first)
	signIn(t, c, first)

	first.resource.AuthorizationServers[0] = second.id()
	second.routes["/register"] = reply(201, object{"client_id": "new", "client_secret": "s2", "client_secret_expires_at": 1 << 33, "issuer": first.url})
	flow := begin(t, c, first)
	if _, err := flow.Finish(t.Context(), second.approval(flow)); err != nil {
		t.Fatal(err)
	}
	if got := second.received("/token")[0].identity(); got != "basic new:s2" {
		t.Errorf("the second issuer got %q", got)
	}
	if diff := cmp.Diff([]issuer.Credentials{
		{Issuer: first.id(), ClientID: "dynamic", ClientSecret: "secret of " + first.url},
		{Issuer: second.id(), ClientID: "new", ClientSecret: "s2", ExpiresAt: time.Unix(1<<33, 0)},
	}, saved); diff != "" {
		t.Error(diff)
	}
}

func TestApexCredentialsNeverReachAPI(t *testing.T) {
	api, c := &site{}, newClient()
	api.init("https://api.example.com")
	c.HTTPClient = &http.Client{Transport: api}
	c.Credentials = []issuer.Credentials{{Issuer: "https://example.com", ClientID: "apex", ClientSecret: "apex-secret"}}
	signIn(t, c, api)
	flow := begin(t, c, api)
	callback := api.approval(flow)
	callback.Set("iss", "https://example.com")
	if _, err := flow.Finish(t.Context(), callback); !errors.Is(err, issuer.ErrMismatch) {
		t.Errorf("got %v, want ErrMismatch", err)
	}
	if got := api.received("/token"); len(got) != 1 || got[0].identity() != "basic dynamic:secret of "+api.url {
		t.Errorf("token requests: %v", got)
	}
}

func TestUnknownRegistrationIsReplaced(t *testing.T) {
	s, c := newSite(t), newClient()
	s.routes["/token"] = reply(401, object{"error": "invalid_client"})
	flow := begin(t, c, s)
	_, err := flow.Finish(t.Context(), s.approval(flow))
	expect.ErrorWith(t, err, "invalid_client")
	begin(t, c, s)
	if n := len(s.received("/register")); n != 2 {
		t.Errorf("registered %d times, want 2", n)
	}
}

func TestBeginRefuses(t *testing.T) {
	register := func(h http.HandlerFunc) func(*site, *issuer.Client) {
		return func(s *site, _ *issuer.Client) { s.routes["/register"] = h }
	}
	for cause, bend := range map[string]func(*site, *issuer.Client){
		"RedirectURL must use https":     func(_ *site, c *issuer.Client) { c.RedirectURL = "http://app.example.com/cb" },
		"DocumentURL must be":            func(_ *site, c *issuer.Client) { c.DocumentURL = "https://app.example.com/" },
		"Credentials[0].Issuer is empty": func(_ *site, c *issuer.Client) { c.Credentials = []issuer.Credentials{{ClientID: "app"}} },
		"ClientID is empty":              func(s *site, c *issuer.Client) { c.Credentials = []issuer.Credentials{{Issuer: s.id()}} },
		"add Credentials":                func(s *site, _ *issuer.Client) { s.metadata.RegistrationEndpoint = "" },
		"disk full": func(_ *site, c *issuer.Client) {
			c.OnRegister = func(context.Context, issuer.Credentials) error { return errors.New("disk full") }
		},
		"invalid_redirect_uri": register(reply(400, object{"error": "invalid_redirect_uri"})),
		"status 307":           register(redirect("/elsewhere")),
		"no client_id":         register(reply(201, object{})),
		"invalid answer":       register(reply(201, object{"client_id": 1})),
		"unsupported method":   register(reply(201, object{"client_id": "a", "token_endpoint_auth_method": "tls_client_auth"})),
		"have no secret":       register(reply(201, object{"client_id": "a", "token_endpoint_auth_method": "client_secret_post"})),
	} {
		s, c := newSite(t), newClient()
		bend(s, c)
		server, err := c.Discover(t.Context(), s.url+"/mcp")
		if err != nil {
			t.Fatal(err)
		}
		_, err = c.Begin(t.Context(), server)
		expect.ErrorWith(t, err, cause)
	}
	_, err := newClient().Begin(t.Context(), &issuer.Server{})
	expect.ErrorWith(t, err, "Client.Discover")
}
