package oauthmcp_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func (w *linkWorld) failureOf(ctx context.Context, scopes ...string) string {
	_, err := w.UpstreamToken(ctx, "files", scopes...)
	return fmt.Sprint(err)
}

func TestOnlyAJobWithoutATenantIsToldOfLinksElsewhere(t *testing.T) {
	inLinkWorld(t, func(t *testing.T, w *linkWorld) {
		w.link(w.jobIn("acme", "alice"), "alice")
		w.link(w.job("bob"), "bob")
		for _, tc := range []struct {
			name string
			ctx  context.Context
			hint string
		}{
			{"a job that omits it", w.job("alice"), "Principal has no Tenant"},
			{"a tenant's job for someone with a link of their own", w.jobIn("acme", "bob"), ""},
			{"a job without one that lacks only a scope", w.job("bob"), ""},
			{"a job that lacks only a scope", w.jobIn("acme", "alice"), ""},
			{"another tenant's job", w.jobIn("globex", "alice"), ""},
			{"a tool outside the tenant", w.toolOf("alice"), ""},
			{"someone without links", w.job("carol"), ""},
		} {
			got := w.failureOf(tc.ctx, "more")
			if w.linkURL(tc.ctx, "more") == "" || !strings.Contains(got, tc.hint) || strings.Contains(got, "Link.Tenant") != (tc.hint != "") {
				t.Errorf("%s got %q", tc.name, got)
			}
		}
	})
}

const newAcmeIssuer = "https://login.acme.example"

// replaceAcmesProvider moves acme to a provider at which alice has the same sub.
func replaceAcmesProvider(s *saas) {
	s.NewIdP(newAcmeIssuer).SignIn(idpClaims{"sub": "alice", "groups": []string{"support"}})
	s.change(func(all map[string]*customer) { all["acme"].sso = newAcmeIssuer })
	s.edit("acme", func(t *enterprise.Tenant) { t.IdentityProviders[0].Issuer = newAcmeIssuer })
}

// linkAtAcme follows an address, and signs in at acme's provider.
func (w *linkWorld) linkAtAcme(address string) {
	w.T.Helper()
	w.allow(w.Submit(w.Open(w.Browser(""), address), "provider", "sso/acme"))
}

func (s *saas) acmeTool(w *linkWorld) context.Context {
	return w.tool(s.app.At(w.Server).Redeem(s.allow(s.app.At(w.Server).Authorize("", "login_hint", "acme"), "").Answer.Get("code")).OK().AccessToken)
}

func TestAPersonLinksAgainAfterTheirTenantReplacesItsProvider(t *testing.T) {
	for name, option := range map[string]testkit.Option{
		"unmanaged":          withoutEnterprise,
		"groups from claims": func(*oauthmcp.Config) {},
		"groups from a hook": func(c *oauthmcp.Config) { c.Enterprise.Groups = enterprise.GroupResolverFunc(everyoneInSupport) },
	} {
		for _, byLogin := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/by the host's login: %t", name, byLogin), func(t *testing.T) {
				inSaaS(t, func(t *testing.T, s *saas) {
					w := withLinks(s.Server)
					job := w.jobIn("acme", "alice")
					w.linkAtAcme(w.linkURL(s.acmeTool(w)))
					w.wantLinked(job, "a-17")

					replaceAcmesProvider(s)
					if got := w.failureOf(job); !strings.Contains(got, "has to be linked again") {
						t.Fatalf("the job got %q", got)
					}
					s.acmeTool(w)
					time.Sleep(time.Second)
					w.files.SignIn(idpClaims{"sub": "a-18"})
					if byLogin {
						w.link(job, "alice")
					} else {
						w.linkAtAcme(w.linkURL(job))
					}
					w.wantLinked(job, "a-18")
					if links := w.links("alice"); len(links) != 1 {
						t.Errorf("links: %+v", links)
					}

					// The new link is the new provider's person's.
					s.change(func(all map[string]*customer) { all["acme"].sso = "" })
					w.linkURL(job)
				}, asHostsUser, option)
			})
		}
	}
}

func everyoneInSupport(context.Context, enterprise.Person) ([]string, error) {
	return []string{"support"}, nil
}

func TestNobodyIsAskedToLinkAgainWhoCannot(t *testing.T) {
	t.Run("the subject was the old provider's", func(t *testing.T) {
		inSaaS(t, func(t *testing.T, s *saas) {
			w := withLinks(s.Server)
			tool := s.acmeTool(w)
			w.linkAtAcme(w.linkURL(tool))
			caller, _ := oauthmcp.FromContext(tool)
			job := w.job(caller.Subject)
			w.wantLinked(job, "a-17")
			replaceAcmesProvider(s)
			if _, err := w.UpstreamToken(job, "files"); !errors.Is(err, oauthmcp.ErrDenied) || !strings.Contains(err.Error(), "links the account again") {
				t.Errorf("the job got %v", err)
			}
		})
	})
	t.Run("the tenant was dropped", func(t *testing.T) {
		inSaaS(t, func(_ *testing.T, s *saas) {
			w := withLinks(s.Server)
			w.linkAtAcme(w.linkURL(s.acmeTool(w)))
			w.wantLinked(w.jobIn("acme", "alice"), "a-17")
			s.change(func(all map[string]*customer) { all["acme"].sso = "" })
			s.tenants = s.tenants[1:]
			w.wantRefused(w.jobIn("acme", "alice"))
		}, asHostsUser)
	})
}

func TestAGrantVouchesForNoLinkOutsideItsTenant(t *testing.T) {
	inSaaS(t, func(_ *testing.T, s *saas) {
		w := withLinks(s.Server)
		caller, _ := oauthmcp.FromContext(w.tool(s.connect("dual", testkit.Resource, "acme").AccessToken))
		copyIn := func(tenant string) context.Context {
			return oauthmcp.NewContext(w.job("dual"), oauthmcp.Principal{Subject: "dual", GrantID: caller.GrantID, Tenant: tenant})
		}
		for _, tenant := range []string{"", "acme", "globex"} {
			w.files.SignIn(idpClaims{"sub": "in " + tenant})
			w.link(w.jobIn(tenant, "dual"), "dual")
		}
		w.wantLinked(copyIn(""), "in acme")
		w.wantLinked(copyIn("globex"), "in globex")
		s.change(func(all map[string]*customer) { all["globex"].members = nil })
		w.wantRefused(copyIn("globex"))
	})
}

func TestAJobsLinkIsNotMadeAtAnotherTenantsResource(t *testing.T) {
	inLinkWorld(t, func(t *testing.T, w *linkWorld) {
		job := w.jobIn("globex", "gina")
		w.link(job, "gina")
		w.wantLinked(job, "a-17")
		if got := w.failureOf(w.job("alice")); !strings.Contains(got, "needs a Resource") {
			t.Errorf("a job of neither tenant got %q", got)
		}
	}, func(c *oauthmcp.Config) {
		c.Resources = []oauthmcp.Resource{{URL: acmeURL, Name: "Acme", Tenant: "acme"}, {URL: globexURL, Name: "Globex", Tenant: "globex"}}
	})
}
