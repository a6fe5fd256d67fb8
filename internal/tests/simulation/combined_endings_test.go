package simulation_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// An ending is a revocation or an offboarding. It can be sent again, and apply tells the model of it.
type ending struct {
	what  string
	send  func(context.Context, *testkit.Server) answer
	apply func()
}

func (h *history) end(e ending) {
	h.judge(e.what, nil, allowed, h.despiteOutage(func() answer { return e.send(h.t.Context(), h.server) }))
	e.apply()
}

func answerTo(err error) answer {
	return answer{yes: err == nil, outage: err != nil, detail: fmt.Sprint(err)}
}

func (h *history) bySelector(sel oauthmcp.Selector) ending {
	h.note("%+v", sel)
	return ending{
		"RevokeGrants",
		func(ctx context.Context, s *testkit.Server) answer { return answerTo(s.RevokeGrants(ctx, sel)) },
		func() { h.revoke(sel) },
	}
}

func (h *history) byPerson(subject string) ending {
	who := enterprise.Revocation{Tenant: acme, Issuer: issuerOf(acme), Subject: subject}
	h.note("%+v", who)
	return ending{
		"RevokePerson",
		func(ctx context.Context, s *testkit.Server) answer { return answerTo(s.RevokePerson(ctx, who)) },
		func() { h.offboard(subject) },
	}
}

func (h *history) byToken(a *access) ending {
	h.note("the client gives up %v", a)
	client, token := h.clientOf(a, nil), a.refreshToken
	return ending{
		"revoke",
		func(_ context.Context, s *testkit.Server) answer {
			return answerOf(client.At(s).Post("revoke", "token", token))
		},
		func() { a.revoked = true },
	}
}

// bySCIM deactivates or deletes an active user.
func (h *history) bySCIM(subject string) ending {
	h.note("%s leaves %s", subject, acme)
	method, body, user := http.MethodPatch, setActive(false), "/"+h.userIDs[subject]
	if h.chance(40) {
		method, body = http.MethodDelete, ""
	}
	return ending{
		"SCIM " + method,
		func(_ context.Context, s *testkit.Server) answer {
			r := sendSCIM(s, method, user, body)
			// An earlier try may have completed the deletion.
			return answer{yes: r.Status < 300 || (method == http.MethodDelete && r.Status == http.StatusNotFound), outage: r.Status >= 500}
		},
		func() {
			h.offboard(subject)
			h.inactive[subject] = true
			if method == http.MethodDelete {
				delete(h.userIDs, subject)
			}
		},
	}
}

// provision creates or reactivates a user, which brings back none of their access.
func (h *history) provision(subject string) {
	h.note("%s joins %s", subject, acme)
	if id, ok := h.userIDs[subject]; ok {
		sendSCIM(h.server, http.MethodPatch, "/"+id, setActive(true)).OK()
	} else {
		user := fmt.Sprintf(`{"schemas":["urn:ietf:params:scim:schemas:core:2.0:User"],"userName":%[1]q,"externalId":%[1]q,"active":true}`, subject)
		h.userIDs[subject] = path.Base(sendSCIM(h.server, http.MethodPost, "", user).OK().Header.Get("Location"))
	}
	delete(h.inactive, subject)
	h.noteVerdicts()
}

func setActive(active bool) string {
	return fmt.Sprintf(`{"schemas":["urn:ietf:params:scim:api:messages:2.0:PatchOp"],"Operations":[{"op":"replace","path":"active","value":%t}]}`, active)
}

func sendSCIM(s *testkit.Server, method, user, body string) *testkit.Response {
	return s.Do(method, testkit.Issuer+scimPath+acme+"/Users"+user, body, "Authorization", "Bearer "+scimToken, "Content-Type", "application/scim+json")
}

// endingOf chooses one of the ways in which a can be ended.
func (h *history) endingOf(a *access) ending {
	isManaged := a.isAcmesToEnd() && !h.inactive[a.subject]
	switch grant := cmp.Or(a.parent, a); {
	case isManaged && h.chance(55):
		return h.bySCIM(a.subject)
	case isManaged && h.chance(50):
		return h.byPerson(a.subject)
	case grant.refreshToken != "" && h.chance(30):
		return h.byToken(grant)
	}
	var sel oauthmcp.Selector
	for sel == (oauthmcp.Selector{}) {
		sel = oauthmcp.Selector{
			Subject: pick(h, "", a.subject), ClientID: pick(h, "", "", a.client), Tenant: pick(h, "", "", a.tenant()), Workspace: pick(h, "", "", a.workspace),
		}
	}
	return h.bySelector(sel)
}

func (h *history) revokeSelected() {
	var sel oauthmcp.Selector
	for sel == (oauthmcp.Selector{}) {
		sel = oauthmcp.Selector{
			Subject: pick(h, "", "", people[0], people[1]), ClientID: pick(h, "", "", "", "", "", jotter, theirClient, testkit.ResourceServerID),
			Tenant: pick(h, "", "", "", acme, globex), Workspace: pick(h, "", "", "", pick(h, workspaces...)),
		}
	}
	h.end(h.bySelector(sel))
}

func (h *history) revokePerson() { h.end(h.byPerson(pick(h, people...))) }

func (h *history) revokeToken() {
	if a := h.recentGrant(); a.refreshToken != "" {
		h.end(h.byToken(a))
	}
}

func (h *history) changeDirectory() {
	if subject := pick(h, people...); h.inactive[subject] {
		h.provision(subject)
	} else {
		h.end(h.bySCIM(subject))
	}
}
