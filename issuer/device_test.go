package issuer_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/issuer"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func beginDevice(t *testing.T, c *issuer.Client, mcpURL string) (*issuer.Server, *issuer.DeviceFlow, error) {
	t.Helper()
	server, err := c.Discover(t.Context(), mcpURL)
	if err != nil {
		t.Fatal(err)
	}
	flow, err := c.BeginDevice(t.Context(), server)
	return server, flow, err
}

// answerDevice has alice type the flow's code and press a button.
func answerDevice(s *testkit.Server, flow *issuer.DeviceFlow, decision string) {
	s.Submit(s.Type(s.Open(s.Browser("alice"), flow.URL()), flow.UserCode()), "decision", decision)
}

func TestDeviceFlowWithEachKindOfClient(t *testing.T) {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	keySet, _ := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key.Public()}}})
	grantTypes := []string{oauthmcp.GrantTypeDeviceCode, "refresh_token"}
	for name, credentials := range map[string][]issuer.Credentials{
		"registering": nil,
		"secret":      {{Issuer: testkit.Issuer, ClientID: "secret", ClientSecret: "a secret, with a space"}},
		"key":         {{Issuer: testkit.Issuer, ClientID: "key", Key: key}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := testkit.New(t, testkit.DeviceFlow, func(c *oauthmcp.Config) {
					c.Clients = []oauthmcp.Client{
						{ID: "secret", GrantTypes: grantTypes, Secrets: []string{"a secret, with a space"}},
						{ID: "key", GrantTypes: grantTypes, JWKS: string(keySet)},
					}
				})
				var saved issuer.SavedSession
				c := &issuer.Client{Credentials: credentials, HTTPClient: s.Net.Client(), OnSession: func(_ context.Context, session issuer.SavedSession) error {
					saved = session
					return nil
				}}
				server, flow, err := beginDevice(t, c, testkit.Resource)
				if err != nil {
					t.Fatal(err)
				}
				impatient, cancel := context.WithTimeout(t.Context(), 12*time.Second)
				defer cancel()
				if _, err := flow.Wait(impatient); !errors.Is(err, context.DeadlineExceeded) {
					t.Fatalf("before an answer: %v", err)
				}
				answerDevice(s, flow, "allow")
				if _, err := flow.Wait(t.Context()); err != nil {
					t.Fatal(err)
				}
				_, err = flow.Wait(t.Context())
				expect.ErrorWith(t, err, "has ended")

				time.Sleep(2 * time.Hour)
				restarted := &issuer.Client{Credentials: credentials, HTTPClient: s.Net.Client()}
				session, err := restarted.Restore(server, saved)
				if err != nil {
					t.Fatal(err)
				}
				token, err := session.Token()
				if err != nil || s.Call(token.AccessToken).Principal().Subject != "alice" {
					t.Errorf("after a restart and a refresh: %v", err)
				}
			})
		})
	}
}

func TestDeviceFlowAfterARegistrationForTheBrowser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t, testkit.DeviceFlow)
		c := &issuer.Client{RedirectURL: "http://127.0.0.1/cb", HTTPClient: s.Net.Client()}
		server, err := c.Discover(t.Context(), testkit.Resource)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := c.Begin(t.Context(), server); err != nil {
			t.Fatal(err)
		}
		flow, err := c.BeginDevice(t.Context(), server)
		if err != nil {
			t.Fatal(err)
		}
		answerDevice(s, flow, "deny")
		_, err = flow.Wait(t.Context())
		if refusal, ok := errors.AsType[*issuer.Error](err); !ok || refusal.Code != "access_denied" {
			t.Errorf("after Deny: %v", err)
		}
		browserFlow, err := c.Begin(t.Context(), server)
		if err != nil {
			t.Fatal(err)
		}
		s.Seen(s.Open(s.Browser("alice"), browserFlow.URL())).OK()
		if n := len(s.Events(oauthmcp.EventClientChanged)); n != 2 {
			t.Errorf("the client registered %d times, want twice", n)
		}
	})
}

func newDeviceSite(change object) (*site, *issuer.Client) {
	s := &site{}
	s.init("https://mcp.example")
	s.metadata.DeviceAuthorizationEndpoint = s.url + "/device"
	answer := object{"device_code": "the-device-code", "user_code": "WDJB-MJHT", "verification_uri": s.url + "/enter", "expires_in": 120}
	maps.Copy(answer, change)
	s.routes["/device"] = reply(200, answer)
	return s, &issuer.Client{HTTPClient: &http.Client{Transport: s}}
}

func TestDeviceFlowPollsAsItIsTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, c := newDeviceSite(nil)
		pending := reply(400, object{"error": "authorization_pending"})
		answers := []http.HandlerFunc{pending, reply(400, object{"error": "slow_down"}), pending, reply(503, nil)}
		var seconds []int
		began := time.Now()
		s.routes["/token"] = func(w http.ResponseWriter, r *http.Request) {
			answers = append(answers, pending)
			answers[len(seconds)](w, r)
			seconds = append(seconds, int(time.Since(began)/time.Second))
		}
		_, flow, err := beginDevice(t, c, s.url+"/mcp")
		if err != nil {
			t.Fatal(err)
		}
		_, err = flow.Wait(t.Context())
		expect.ErrorWith(t, err, "expired_token")
		if want := []int{5, 10, 20, 30, 50, 70, 90, 110}; !slices.Equal(seconds, want) || time.Since(began) != 2*time.Minute {
			t.Errorf("it polled at %v and gave up after %v, want %v", seconds, time.Since(began), want)
		}
		if form := s.received("/device")[0].form(); form.Get("resource") != s.url+"/mcp" || form.Get("scope") != "read" {
			t.Errorf("it asked with %v", form)
		}
		if printed := fmt.Sprintf("%+v", flow); strings.Contains(printed, "the-device-code") {
			t.Errorf("the flow prints as %s", printed)
		}
	})
}

func TestDeviceFlowRefusesWhatIsUnsafeToUseOrShow(t *testing.T) {
	for want, change := range map[string]object{
		"cannot be shown":  {"user_code": "\x1b[2JWDJB"},
		"verification_uri": {"verification_uri": "http://mcp.example/enter"},
		"is on loopback":   {"verification_uri": "http://127.0.0.1/enter"},
		"an expires_in":    {"expires_in": 0},
	} {
		s, c := newDeviceSite(change)
		_, _, err := beginDevice(t, c, s.url+"/mcp")
		expect.ErrorWith(t, err, want)
	}
	for want, endpoint := range map[string]string{"does not offer the device flow": "", "device_authorization_endpoint": "http://mcp.example/device"} {
		s, c := newDeviceSite(nil)
		s.metadata.DeviceAuthorizationEndpoint = endpoint
		_, _, err := beginDevice(t, c, s.url+"/mcp")
		expect.ErrorWith(t, err, want)
		if len(s.received("/register")) > 0 {
			t.Error("the client registered all the same")
		}
	}
}
