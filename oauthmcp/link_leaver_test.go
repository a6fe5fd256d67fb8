package oauthmcp_test

import (
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
)

func TestALinkFromBeforeTheTenantsSignInEndsWithItsPerson(t *testing.T) {
	whenProvisioned(t, func(t *testing.T, p *provisioned) {
		w := withLinks(p.Server, asHostsUser)
		job, personal, colleague := w.jobIn("acme", "alice"), w.job("alice"), w.jobIn("acme", "bob")
		w.link(job, "alice")
		w.link(personal, "alice")
		w.link(colleague, "bob")
		presentJAG(p.agent.At(w.Server), p.jag("alice")).OK()
		w.wantLinked(job, "a-17")

		if err := w.RevokePerson(t.Context(), enterprise.Revocation{Tenant: "acme", DirectoryID: p.alice}); err != nil {
			t.Fatal(err)
		}
		w.linkURL(job)
		w.wantLinked(personal, "a-17")
		w.wantLinked(colleague, "a-17")
	})
}
