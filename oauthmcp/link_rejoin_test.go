package oauthmcp_test

import (
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

// A grant or a link that is stored while its revocation runs is dead, and stays in the store.
func TestANewLinkInheritsNoRevocationFromWhatIsLeftInTheStore(t *testing.T) {
	whenProvisioned(t, func(t *testing.T, p *provisioned) {
		w := withLinks(p.Server, asHostsUser)
		job, alice := w.jobIn("acme", "alice"), enterprise.Revocation{Tenant: "acme", DirectoryID: p.alice}
		presentJAG(p.agent.At(w.Server), p.jag("alice")).OK()
		w.link(job, "alice")

		w.Store.SetHook(func(method string, call func() error) error {
			if method == "DeleteGrant" {
				return nil
			}
			return call()
		})
		expect.NoError(t, w.RevokePerson(t.Context(), alice))
		w.Store.SetHook(nil)
		time.Sleep(time.Second)

		w.link(job, "alice")
		w.wantLinked(job, "a-17")

		presentJAG(p.agent.At(w.Server), p.jag("alice")).OK()
		expect.NoError(t, w.RevokePerson(t.Context(), alice))
		w.linkURL(job)
	})
}
