package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/seal"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/internal/token"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

var (
	subjects  = []string{"alice", "bob"}
	clientIDs = []string{"jotter", "scribe"}

	oldKey, newKey = testkit.Key, oauthmcp.Key([]byte("another key, which takes over..."))
	// keyStages are the steps of a rotation. The last has to wait for an idle lifetime.
	keyStages = [...][]oauthmcp.Key{{oldKey}, {oldKey, newKey}, {newKey, oldKey}, {newKey}}

	challenge = oauth2.S256ChallengeFromVerifier(testkit.Verifier)
)

const (
	// replicas counts those that use the steppedStore, and serve every kind of request.
	replicas = 3
	// shortcutReplica is the number of one more, which only guards. Its store is the memory store
	// inside the steppedStore, and its keys are those of replica 0.
	shortcutReplica = replicas
)

// A replica restarts, and so forgets what it has cached, at each stage of its keys.
type replica struct{ number, stage int }

type server struct {
	*oauthmcp.Server
	mux *http.ServeMux
}

// A cluster serves many histories in turn, each with an empty store, since making servers would
// cost more than the history. What they cache is by grant, so nothing carries over.
type cluster struct {
	t      *testing.T
	config oauthmcp.Config
	store  steppedStore
	// servers are started on first use. Those of shortcutReplica last for one history, as their store does.
	servers [replicas + 1][len(keyStages)]*server
	keys    *seal.Ring
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{t: t}
	cfg := oauthmcp.Config{
		Issuer:    testkit.Issuer,
		Resources: []oauthmcp.Resource{{URL: testkit.Resource, Name: "Notes"}},
		Authenticator: oauthmcp.AuthenticatorFunc(func(_ http.ResponseWriter, r *http.Request, _ oauthmcp.SignIn) (oauthmcp.User, error) {
			o := opOf(r.Context())
			return oauthmcp.User{Subject: o.subject, SignedInAt: o.signedInAt}, nil
		}),
		Entitlements: oauthmcp.EntitlementVerifierFunc(func(ctx context.Context, _ oauthmcp.Principal) ([]string, error) {
			return nil, pause(ctx, "VerifyEntitlement", func() error {
				if opOf(ctx).flaw == unpaid {
					return oauthmcp.ErrDenied
				}
				return nil
			})
		}),
		FirstPartyClients: clientIDs,
		AccessTTL:         accessTTL, RefreshIdle: refreshIdle, RefreshGrace: refreshGrace, EntitlementTTL: entitlementTTL,
		CallTimeout: 1000 * time.Hour, // the scheduler decides what times out
		Logger:      slog.New(slog.DiscardHandler),
	}
	for _, id := range clientIDs {
		cfg.Clients = append(cfg.Clients, oauthmcp.Client{ID: id, Name: id, RedirectURIs: []string{testkit.RedirectURI}})
	}
	c.config = cfg
	var err error
	c.keys, err = seal.NewRing(testkit.Issuer, [][]byte{oldKey[:], newKey[:]})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// reset gives the cluster an empty store.
func (c *cluster) reset() {
	c.store = steppedStore{Store: memory.New()}
	clear(c.servers[shortcutReplica][:])
}

// server returns the replica's server, which it starts if need be.
func (c *cluster) server(at replica) *server {
	if running := c.servers[at.number][at.stage]; running != nil {
		return running
	}
	cfg := c.config
	cfg.Store, cfg.Keys = unsteppedKeyCheck{&c.store}, keyStages[at.stage]
	if at.number == shortcutReplica {
		cfg.Store = c.store.Store.(*memory.Store)
	}
	srv, err := oauthmcp.New(cfg)
	if err != nil {
		c.t.Fatal(err)
	}
	started := &server{srv, http.NewServeMux()}
	if at.number != shortcutReplica {
		srv.Mount(started.mux)
	}
	started.mux.Handle("/mcp", guarded(srv))
	c.servers[at.number][at.stage] = started
	return started
}

// guarded does without Protect, whose later checks of a running request the scheduler cannot order.
func guarded(srv *oauthmcp.Server) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		p, err := srv.Verify(r)
		if err != nil {
			srv.WriteError(w, r, err)
		} else if g := opOf(r.Context()).grant; p.GrantID != g.id || p.Subject != g.approval.subject || p.ClientID != g.approval.client {
			w.WriteHeader(http.StatusTeapot)
		}
	}
}

// perform makes o's request, and notes the answer in it.
func (c *cluster) perform(srv *server, o *op) {
	ctx := context.WithValue(context.Background(), opKey{}, o)
	client, verifier := "client_id="+o.client, testkit.Verifier
	switch o.flaw {
	case wrongClient:
		client = "client_id=stranger"
	case wrongVerifier:
		verifier += "x"
	}
	switch o.kind {
	case approve:
		w := srv.send(ctx, http.MethodGet, "/oauth/authorize?response_type=code&code_challenge_method=S256&code_challenge="+challenge+"&"+client, "")
		c.readApproval(o, w)
	case redeem:
		c.readTokens(o, srv.send(ctx, http.MethodPost, "/oauth/token", client+"&grant_type=authorization_code&code_verifier="+verifier+"&code="+o.presented.text))
	case refresh:
		c.readTokens(o, srv.send(ctx, http.MethodPost, "/oauth/token", client+"&grant_type=refresh_token&refresh_token="+o.presented.text))
	case guard:
		o.answer = answerOf(srv.send(ctx, http.MethodPost, "/mcp", "").Code, http.StatusUnauthorized)
	case revokeToken:
		o.answer = answerOf(srv.send(ctx, http.MethodPost, "/oauth/revoke", client+"&token="+o.presented.text).Code, http.StatusBadRequest)
	case revokeGrant:
		o.answer = answerTo(srv.RevokeGrant(ctx, o.grant.id))
	case revokeSubject:
		o.answer = answerTo(srv.RevokeGrants(ctx, oauthmcp.Selector{Subject: o.subject}))
	case revokeClient:
		o.answer = answerTo(srv.RevokeGrants(ctx, oauthmcp.Selector{ClientID: o.client}))
	}
}

func (s *server) send(ctx context.Context, method, path, form string) *httptest.ResponseRecorder {
	r, err := http.NewRequestWithContext(ctx, method, testkit.Issuer+path, strings.NewReader(form))
	if err != nil {
		panic(err)
	}
	r.Header.Set("Accept", "application/json")
	if o := opOf(ctx); o.kind == guard {
		r.Header.Set("Authorization", "Bearer "+o.presented.text)
	} else {
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	w := httptest.NewRecorder()
	s.mux.ServeHTTP(w, r)
	return w
}

func answerOf(status, refusal int) answer {
	switch status {
	case http.StatusOK, http.StatusSeeOther:
		return yes
	case refusal:
		return no
	case http.StatusServiceUnavailable:
		return dontKnow
	}
	return answer("status " + strconv.Itoa(status))
}

func answerTo(err error) answer {
	switch {
	case err == nil:
		return yes
	case errors.Is(err, errOutage):
		return dontKnow
	}
	return answer(err.Error())
}

func (c *cluster) readApproval(o *op, w *httptest.ResponseRecorder) {
	o.answer = answerOf(w.Code, http.StatusForbidden)
	if o.answer != yes {
		return
	}
	_, query, _ := strings.Cut(w.Header().Get("Location"), "?")
	params, _ := url.ParseQuery(query) // what is unreadable has no code
	o.detail = params.Get("error")
	if o.detail == "access_denied" {
		o.answer = no
		return
	}
	o.grant = &grant{approval: o}
	o.code = c.decode(o, token.Code, params.Get("code"))
}

func (c *cluster) readTokens(o *op, w *httptest.ResponseRecorder) {
	var body testkit.Response
	o.answer = answerOf(w.Code, http.StatusBadRequest)
	if o.answer != yes {
		_, id, _ := strings.Cut(w.Body.String(), "/errors#")
		o.detail, _, _ = strings.Cut(id, `"`)
	} else if err := json.Unmarshal(w.Body.Bytes(), &body); err != nil {
		o.answer = answer(err.Error())
	} else {
		o.access, o.refresh = c.decode(o, token.Access, body.AccessToken), c.decode(o, token.Refresh, body.RefreshToken)
		o.detail = "generation " + strconv.FormatInt(o.refresh.generation, 10)
	}
}

func (c *cluster) decode(o *op, kind token.Kind, text string) credential {
	t, ok := token.Decode(c.keys, kind, text)
	id := t.Secret.GrantID().String()
	if o.kind == approve {
		o.grant.id = id
	}
	if !ok || id != o.grant.id {
		o.answer = "a credential that is not the grant's"
	}
	return credential{text, t.Generation, time.UnixMilli(t.ExpiresAt)}
}
