package bench

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/enterprise/scim"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// BenchmarkSCIMFilter searches two directories, of which one has ten times the users.
func BenchmarkSCIMFilter(b *testing.B) {
	for _, engine := range []struct {
		name string
		open func(*testing.B) storage.Store
	}{{"sqlite", newSQLite}, {"postgres", newPostgres}, {"redis", newRedis}} {
		b.Run(engine.name, func(b *testing.B) {
			sizes := []int{size(1000, 10), size(10_000, 100)}
			var handlers []http.Handler
			for _, users := range sizes {
				handlers = append(handlers, provision(b, engine.open(b), users))
			}
			for _, c := range []struct {
				name, filter string
				matchesAll   bool
			}{
				{"indexed-one", `userName eq "person-1"`, false},
				{"indexed-all", `emails eq "all@example.com"`, true},
				{"unindexed-one", `displayName eq "person-1"`, false},
				{"unindexed-all", `title eq "Engineer"`, true},
			} {
				var turns []turn
				for i, users := range sizes {
					want := 1
					if c.matchesAll {
						want = users
					}
					turns = append(turns, turn{strconv.Itoa(users), func(b *testing.B) { timeFilter(b, handlers[i], c.filter, want) }})
				}
				b.Run(c.name, func(b *testing.B) { takeTurns(b, turns...) })
			}
		})
	}
}

const scimToken = "token-for-benchmarks"

func scimRequest(method, query, body string) *http.Request {
	r := newRequest(method, "/scim/acme/Users"+query, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+scimToken)
	return r
}

func provision(b *testing.B, store storage.Store, users int) http.Handler {
	tenants, err := enterprise.Static(enterprise.Tenant{
		ID:                "acme",
		IdentityProviders: []enterprise.IdentityProvider{{Issuer: "https://idp.example.com"}},
		SCIM:              &enterprise.SCIM{TokenSHA256: []string{fmt.Sprintf("%x", sha256.Sum256([]byte(scimToken)))}},
	})
	expect.NoError(b, err)
	_, server := newOAuthMCP(b, defaults(store))
	handler, err := scim.NewHandler(scim.Config{
		Issuer: issuer, BaseURL: issuer + "/scim/", Tenants: tenants, Directory: store.(storage.Directory),
		Revoker: server, Logger: slog.New(slog.DiscardHandler),
	})
	expect.NoError(b, err)
	for i := range users {
		user := fmt.Sprintf(`{"userName":%q,"displayName":%[1]q,"title":"Engineer","emails":[{"value":"all@example.com"}]}`, person(i))
		mustServe(b, handler, scimRequest(http.MethodPost, "", user), http.StatusCreated)
	}
	return handler
}

func timeFilter(b *testing.B, handler http.Handler, filter string, want int) {
	b.ReportAllocs()
	for b.Loop() {
		w := mustServe(b, handler, scimRequest(http.MethodGet, "?filter="+url.QueryEscape(filter), ""), http.StatusOK)
		var list struct{ TotalResults int }
		expect.NoError(b, json.Unmarshal(w.Body.Bytes(), &list))
		if list.TotalResults != want {
			b.Fatalf("%s found %d users, want %d", filter, list.TotalResults, want)
		}
	}
}
