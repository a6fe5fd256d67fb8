// Package release holds this code to the first release. It runs the two on one store and with one
// key, as during a rolling upgrade or after a rollback, and builds the release's examples against
// this code. It needs the repository's history.
package release

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	releaseCommit = "659dd37"
	root          = "../../.."
)

func run(t *testing.T, program string, args ...string) (output string) {
	t.Helper()
	out, err := exec.Command(program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return string(out)
}

func extractRelease(t *testing.T) (dir string) {
	dir = t.TempDir()
	archive := filepath.Join(dir, "release.tar")
	run(t, "git", "-C", root, "archive", "-o", archive, releaseCommit)
	run(t, "tar", "-C", dir, "-xf", archive)
	return dir
}

func buildRelease(t *testing.T) (binary string) {
	dir := extractRelease(t)
	// A new folder is never in the build cache, so its own packages are compiled the quickest way.
	run(t, "go", "-C", dir, "build", "-buildvcs=false", "-gcflags=./...=-N -l -dwarf=false", "-ldflags=-s -w", "-o", "fullserver", "./examples/fullserver")
	return filepath.Join(dir, "fullserver")
}

// A pair is two replicas of one issuer.
type pair struct {
	// release can be started again, which runs whatever it does to a store when it opens one.
	release, current *harness.Server
	startRelease     func()
	corp             company
	key              string
}

// startRelease returns a pair that has only the release so far.
func startRelease(t *testing.T, binary, store string) *pair {
	p := &pair{corp: newCompany(t), key: harness.NewKey()}
	p.startRelease = func() {
		cmd := exec.Command(binary, slices.Concat(p.corp.flags, []string{"-store", store, "-addr", "127.0.0.1:0", "-issuer", issuer})...)
		cmd.Env = []string{"OAUTHMCP_KEY=" + p.key}
		p.release = harness.StartExample(t, cmd, issuer)
	}
	p.startRelease()
	return p
}

func startPair(t *testing.T, binary, store string) *pair {
	clientsFile := filepath.Join(t.TempDir(), "clients.json")
	harness.WriteFile(t, clientsFile, `[{"id":"`+exchanger.id+`","secret":"`+exchanger.secret+`","exchanges":true}]`)
	oldServer := httptest.NewServer(testkit.JSON(map[string]string{"subject": "mona", "scope": "notes:read"}))
	t.Cleanup(oldServer.Close)

	p := startRelease(t, binary, store) // the store is the release's first
	p.current = harness.StartServer(t, harness.ServerConfig{
		Issuer: issuer, Key: p.key,
		Flags: slices.Concat(p.corp.flags, []string{"-store", store, "-dpop", "-archive", "-clients", clientsFile, "-openid", "-legacy-url", oldServer.URL}),
	})
	return p
}

var exchanger = client{id: "notes-server", secret: "the secret of the notes server"}

func TestBesideTheRelease(t *testing.T) {
	t.Parallel()
	binary := buildRelease(t)
	started := func(db harness.Engine) string {
		db.Start()
		return db.URL
	}
	for engine, newStore := range map[string]func(*testing.T) string{
		"SQLite":     func(t *testing.T) string { return "sqlite:" + filepath.Join(t.TempDir(), "oauth.db") },
		"PostgreSQL": func(t *testing.T) string { return started(harness.NewPostgres(t)) },
		"Redis":      func(t *testing.T) string { return started(harness.NewRedis(t)) },
	} {
		t.Run(engine, func(t *testing.T) {
			p := startPair(t, binary, newStore(t))
			t.Run("the release first", func(t *testing.T) { p.signsNobodyOut(p.atRelease(t), p.atCurrent(t)) })
			t.Run("this code first", func(t *testing.T) { p.signsNobodyOut(p.atCurrent(t), p.atRelease(t)) })
			p.keepsNewFormats(t)
		})
	}
	t.Run("customers, devices and links", func(t *testing.T) { meetsCustomers(t, binary, filepath.Join(t.TempDir(), "oauth.db")) })
}

// signsNobodyOut makes each kind of ordinary grant, uses it on both replicas, and ends it on both.
func (p *pair) signsNobodyOut(first, second replica) {
	c, corp := first.register(publicClient), p.corp
	corp.person = rand.Text() // an ID-JAG from the very second of an earlier logout would be refused
	lasts := func(subject string, tokens reply) reply {
		first.t.Helper()
		for _, next := range []replica{first, second, first} {
			first.wantCaller(tokens.is(http.StatusOK), subject)
			second.wantCaller(tokens, subject)
			tokens = next.refresh(c, tokens, nil).is(http.StatusOK)
		}
		return tokens
	}

	// The second time, each step of the sign-in goes to another replica than the one before.
	var ofTenant []reply
	for _, at := range []replica{first, first.and(second)} {
		tokens := lasts("alice", second.redeem(c, at.approve(c), nil))
		second.post("revoke", c, nil, "token", tokens.Refresh).is(http.StatusOK)
		first.call("/mcp", tokens, nil).is(http.StatusUnauthorized)

		lasts(corp.subject("org-2"), second.redeem(c, corp.approve(at, c, "org-2"), nil))
		ofTenant = append(ofTenant, lasts(corp.subject("org-1"), second.redeem(c, corp.approve(at, c, "org-1"), nil)))
	}
	asserted := corp.assert(first, first.register(managedClient)).is(http.StatusOK)
	second.wantCaller(asserted, corp.subject("org-1"))
	corp.logOut(second)
	for _, tokens := range append(ofTenant, asserted) {
		first.call("/mcp", tokens, nil).is(http.StatusUnauthorized)
	}

	// Only this code makes these two, but they narrow nothing.
	current := p.atCurrent(first.t)
	lasts("alice", current.redeem(c, current.approve(c, "scope", "openid notes:read"), nil))
	lasts("mona", current.refresh(c, reply{Refresh: rand.Text()}, nil))
}

// keepsNewFormats has the release meet what it must neither take nor delete.
func (p *pair) keepsNewFormats(t *testing.T) {
	key := testkit.NewProofKey()
	// stillWork has a check for each thing that the release has met and could not use.
	var stillWork []func(t *testing.T)

	t.Run("a bound access token is never a bearer token", func(t *testing.T) {
		// A confidential client's grant is an ordinary one, so only the token's own format protects it.
		for _, registration := range []string{publicClient, confidentialClient} {
			c := p.atCurrent(t).register(registration)
			tokens := p.atCurrent(t).redeem(c, p.atCurrent(t).approve(c), key).is(http.StatusOK)
			p.atCurrent(t).call("/mcp", tokens, key).is(http.StatusOK)
			p.atRelease(t).call("/mcp", tokens, nil).is(http.StatusUnauthorized)
			p.atRelease(t).call("/mcp", tokens, key).is(http.StatusUnauthorized)
			stillWork = append(stillWork, func(t *testing.T) { p.atCurrent(t).call("/mcp", tokens, key).is(http.StatusOK) })
		}
	})

	t.Run("a bound refresh token or code gets no tokens", func(t *testing.T) {
		c := p.atRelease(t).register(publicClient)
		unbound := p.atRelease(t).redeem(c, p.atRelease(t).approve(c), nil).is(http.StatusOK)
		bound := p.atCurrent(t).refresh(c, unbound, key).is(http.StatusOK)
		code := p.atCurrent(t).approve(c, "dpop_jkt", key.Thumbprint())
		for _, k := range []*testkit.ProofKey{nil, key} {
			p.atRelease(t).refresh(c, bound, k).is(http.StatusServiceUnavailable)
			p.atRelease(t).refresh(c, unbound, k).is(http.StatusServiceUnavailable)
			p.atRelease(t).redeem(c, code, k).is(http.StatusServiceUnavailable)
		}
		stillWork = append(stillWork, func(t *testing.T) {
			p.atCurrent(t).refresh(c, bound, key).is(http.StatusOK)
			p.atCurrent(t).redeem(c, code, key).is(http.StatusOK)
		})
	})

	t.Run("a client that always uses DPoP gets no bearer token", func(t *testing.T) {
		c := p.atCurrent(t).register(boundClient)
		tokens := p.atCurrent(t).redeem(c, p.atCurrent(t).approve(c), key).is(http.StatusOK)
		p.atRelease(t).refresh(c, tokens, nil).is(http.StatusBadRequest) // it knows none of the client's grant types
		if answer := p.atRelease(t).authorize(c); answer.Get("error") != "unauthorized_client" {
			t.Errorf("its authorization request got %v", answer)
		}
		stillWork = append(stillWork, func(t *testing.T) { p.atCurrent(t).refresh(c, tokens, key).is(http.StatusOK) })
	})

	t.Run("an exchanged token is never a plain one", func(t *testing.T) {
		c := p.atRelease(t).register(publicClient)
		parent := p.atRelease(t).redeem(c, p.atRelease(t).approve(c), nil).is(http.StatusOK)
		exchanged := p.atCurrent(t).post("token", exchanger, nil, "grant_type", testkit.TokenExchange,
			"subject_token", parent.Access, "subject_token_type", testkit.AccessTokenType).is(http.StatusOK)
		// A 401 would show that it had opened the grant, and had only found it to be another resource's.
		p.atRelease(t).call("/mcp", exchanged, nil).is(http.StatusServiceUnavailable)
		p.atRelease(t).call("/mcp", parent, nil).is(http.StatusOK)
		stillWork = append(stillWork, func(t *testing.T) { p.atCurrent(t).call("/archive/mcp", exchanged, nil).is(http.StatusOK) })
	})

	t.Run("it deletes nothing", func(t *testing.T) {
		p.release.Stop()
		p.startRelease()
		p.atRelease(t).openConnections()
		for _, check := range stillWork {
			check(t)
		}
	})
}
