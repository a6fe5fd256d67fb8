package oauthmcp_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

const (
	floodedKeysURL = "https://keys.example/set"
	// slowFetches is more than one site's slots, several times over.
	slowFetches = 100
)

// keyedDocument describes a client that authenticates with the key set at keysURL.
func keyedDocument(id, keysURL, moreGrantTypes string) string {
	return fmt.Sprintf(`{"client_id":%q,"client_name":"Jotter","redirect_uris":[%q],"token_endpoint_auth_method":"private_key_jwt",`+
		`"jwks_uri":%q,"grant_types":[%s"authorization_code","refresh_token",%q]}`, id, testkit.RedirectURI, keysURL, moreGrantTypes, jagGrantType)
}

// strangersAt returns a client for each of n URLs.
func strangersAt(s *testkit.Server, n int, format string) (clients []*testkit.Client) {
	for i := range n {
		clients = append(clients, &testkit.Client{Server: s, ID: fmt.Sprintf(format, i)})
	}
	return clients
}

func TestSlowClientURLsDelayNoCustomer(t *testing.T) {
	withRobot := func(c *oauthmcp.Config) {
		c.ClientCredentials = true
		c.Clients = append(c.Clients, oauthmcp.Client{ID: "robot", JWKSURI: floodedKeysURL + "?robot", GrantTypes: []string{"client_credentials"}})
	}
	atWorkplace(t, func(t *testing.T, w *workplace) {
		key, never := newClientKey(), http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		c, robot := publishing(w.Server, servingText(200, keyedDocument(testkit.DocumentURL, floodedKeysURL, ""))), &testkit.Client{Server: w.Server, ID: "robot"}
		w.Net.Serve("keys.example", servingText(200, key.set()))
		// The slow hosts are on the same sites as the customer's, and so take all of their slots.
		w.Net.Serve("slow.app.example", never)
		w.Net.Serve("slow.keys.example", never)
		w.Net.Serve("quick.example", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, keyedDocument("https://quick.example"+r.URL.Path, "https://slow.keys.example"+r.URL.Path, ""))
		}))
		strangers := append(strangersAt(w.Server, slowFetches, "https://slow.app.example/%d"), strangersAt(w.Server, slowFetches, "https://quick.example/%d")...)
		token := c.Redeem(c.Code("alice"), key.proof(c, nil)...).OK().RefreshToken
		borrowed := c.Redeem(c.Code("mallory"), key.proof(c, nil)...).OK().RefreshToken

		for _, tt := range []struct {
			name    string
			request func()
		}{
			{"refresh", func() { token = c.Refresh(token, key.proof(c, nil)...).OK().RefreshToken }},
			{"ID-JAG", func() { presentJAG(c, w.jag("bob", idpClaims{"client_id": c.ID}), key.proof(c, nil)...).OK() }},
			{"pre-registered client", func() { asMachine(robot, key.proof(robot, nil)...).OK() }},
			{"revocation", func() { c.Post("revoke", append(key.proof(c, nil), "token", token)...).OK() }},
		} {
			time.Sleep(time.Hour) // all that was cached has expired
			var flood sync.WaitGroup
			for _, stranger := range strangers {
				// Another client's token gives no right to the reserve.
				flood.Go(func() { stranger.Refresh(borrowed, key.proof(stranger, nil)...) })
			}
			synctest.Wait()
			// The customer must not join this fetch of the same document, which is last in the queue.
			flood.Go(func() { c.Refresh("junk", key.proof(c, nil)...) })
			synctest.Wait()

			start := time.Now()
			tt.request()
			if waited := time.Since(start); waited != 0 {
				t.Errorf("%s waited %v", tt.name, waited)
			}
			flood.Wait()
		}
	}, withRobot)
}

func TestStrangersEvictNothingThatARefreshNeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, key, large := testkit.New(t), newClientKey(), newClientKey()
		c := publishing(s, servingText(200, keyedDocument(testkit.DocumentURL, floodedKeysURL, "")))
		s.Net.Serve("keys.example", servingText(200, key.set()))
		token := c.Redeem(c.Code("alice"), key.proof(c, nil)...).OK().RefreshToken
		s.Net.Drop("app.example")
		s.Net.Drop("keys.example")

		// Together these are larger than both caches, and each is used more often than the customer's.
		large.id = strings.Repeat("k", 250<<10)
		s.Net.Serve("large-keys.example", servingText(200, large.set()))
		s.Net.Serve("large.example", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, keyedDocument("https://large.example"+r.URL.Path, "https://large-keys.example"+r.URL.Path, strings.Repeat(`"ab",`, 4000)))
		}))
		for _, stranger := range strangersAt(s, 200, "https://large.example/%d") {
			for range 3 {
				stranger.Refresh("junk", key.proof(stranger, nil)...).Fails(400, authFailed)
			}
		}
		c.Refresh(token, key.proof(c, nil)...).OK()
	})
}
