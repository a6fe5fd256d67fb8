package simulation

import (
	"context"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/seal"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

var (
	names     = []string{"alice", "bob"}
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
	// signer signs for every identity provider, and is nil in a cluster without tenants.
	signer *oauthmcptest.IdP
	// platform signs for the workload, and is nil in a cluster without machines.
	platform *oauthmcptest.IdP
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{t: t}
	cfg := oauthmcp.Config{
		Issuer:    testkit.Issuer,
		Resources: []oauthmcp.Resource{{URL: testkit.Resource, Name: "Notes"}},
		Authenticator: oauthmcp.AuthenticatorFunc(func(_ http.ResponseWriter, r *http.Request, _ oauthmcp.SignIn) (oauthmcp.User, error) {
			o := opOf(r.Context())
			return oauthmcp.User{Subject: o.name, SignedInAt: o.signedInAt}, nil
		}),
		Entitlements: oauthmcp.EntitlementVerifierFunc(func(ctx context.Context, _ oauthmcp.Principal) ([]string, error) {
			return nil, pause(opOf(ctx), theHost, "VerifyEntitlement", func() error {
				if opOf(ctx).flaw == unpaid {
					return oauthmcp.ErrDenied
				}
				return nil
			})
		}),
		FirstPartyClients: clientIDs, DPoP: &oauthmcp.DPoP{},
		AccessTTL: accessTTL, RefreshIdle: refreshIdle, RefreshGrace: refreshGrace, EntitlementTTL: entitlementTTL,
		CallTimeout: 1000 * time.Hour, // the scheduler decides what times out
		Logger:      slog.New(slog.DiscardHandler),
	}
	for _, id := range clientIDs {
		cfg.Clients = append(cfg.Clients, oauthmcp.Client{ID: id, Name: id, RedirectURIs: []string{testkit.RedirectURI}})
	}
	withDeviceFlow(&cfg)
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
		cfg.Store = c.store.Store
	}
	srv, err := oauthmcp.New(cfg)
	if err != nil {
		c.t.Fatal(err)
	}
	started := &server{srv, http.NewServeMux()}
	if at.number != shortcutReplica {
		srv.Mount(started.mux)
		if cfg.Enterprise != nil {
			started.mux.Handle("/scim/", c.scimHandler(srv))
		}
	}
	started.mux.Handle("POST /mcp", guarded(srv))
	started.mux.Handle("POST /archive/mcp", guarded(srv))
	started.mux.Handle("GET /mcp", srv.Protect(streaming(srv)))
	c.servers[at.number][at.stage] = started
	return started
}

// guarded does without Protect, so that a token history can stall a request for as long as it likes.
func guarded(srv *oauthmcp.Server) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		p, err := srv.Verify(r)
		switch o := opOf(r.Context()); {
		case err != nil:
			srv.WriteError(w, r, err)
		case !o.isCaller(p):
			w.WriteHeader(http.StatusTeapot)
		case o.usesUpstream:
			w.WriteHeader(useUpstream(oauthmcp.NewContext(r.Context(), p), srv))
		}
	}
}

func (o *op) isCaller(p oauthmcp.Principal) bool {
	approval := o.grant.approval
	return p.GrantID == o.grant.id && p.Subject == approval.subject() && p.ClientID == approval.client && p.Actor == approval.actor
}
