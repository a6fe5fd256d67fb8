package scim_test

import (
	"slices"
	"strings"
	"testing"
)

func TestARefusedRequestStillDeactivates(t *testing.T) {
	const badPath = `{"op":"replace","path":"a..b","value":1}`
	put := func(members string) string { return `{"userName":"alice","externalId":"sub-alice",` + members + `}` }
	for _, c := range []struct {
		method, target, body string
		status               int
		ends                 bool
	}{
		{"PUT", "/ALICE", `{"userName":"bob","externalId":"sub-alice","active":false}`, 409, true},
		{"PUT", "/ALICE", put(`"name":"A","Active":"False"`), 400, true},
		{"PUT", "/ALICE", put(`"title":"a","title":"b","` + userURN + `:active":false`), 400, true},
		{"PUT", "/ALICE", put(`"title":"Zo` + "\xeb" + `","` + userURN + `":{"active":[false]}`), 400, true},
		{"PUT", "/ALICE", put(`"title":"` + strings.Repeat("x", 1<<20) + `","active":false`), 413, true},
		{"PUT", "/ALICE?attributes=a..b", put(`"active":false`), 400, true},
		{"PATCH", "/ALICE", patchOf(deactivate, replace("userName", "bob")), 409, true},
		{"PATCH", "/ALICE", patchOf(badPath, deactivate), 400, true},
		{"PATCH", "/ALICE", patchOf(`{"op":"Add","value":{"userName":7,"active":false}}`), 400, true},
		{"PATCH", "/ALICE", patchOf(replace(userURN+":active", "False"), `{"op":"move"}`), 400, true},
		{"PATCH", "/ALICE", patchOf(slices.Repeat([]string{deactivate}, 257)...), 413, true},
		{"POST", "", put(`"active":false`), 409, true},

		{"PUT", "/ALICE", `{"userName":"bob","externalId":"sub-alice","active":true}`, 409, false},
		{"PUT", "/ALICE", put(`"active":false,"active":true`), 400, false},
		{"PUT", "/ALICE", put(`"name":"A","urn:acme:app":{"active":false}`), 400, false},
		{"PUT", "/" + unknownID, put(`"active":false`), 404, false},
		{"PATCH", "/ALICE", patchOf(`{"op":"replace","value":{"active":false,"active":true}}`), 400, false},
		{"PATCH", "/ALICE", patchOf(deactivate, reactivate, badPath), 400, false},
		{"PATCH", "/ALICE", patchOf(`{"op":"add","path":"x","value":{"active":false}}`, badPath), 400, false},
		{"POST", "", `{"userName":"alice","externalId":"sub-newcomer","active":false}`, 409, false},
		{"POST", "", `{"userName":"alice","active":false}`, 409, false},
	} {
		w := newWorld(t)
		alice := w.addUser("alice")
		w.addUser("bob")
		a := w.do(c.method, "Users"+strings.Replace(c.target, "ALICE", alice, 1), c.body).status(c.status)
		w.get("Users/" + alice).has(`{"userName":"alice","title":null,"emails":[{"type":"work","value":"alice@acme.example"}]}`)
		_, err := w.find("", "sub-alice")
		if revoked := slices.Contains(w.revocations, bySubject(alice, "sub-alice")); revoked != c.ends || (err != nil) != c.ends {
			t.Errorf("%s: revoked is %v, and finding her gives %v", a.request, revoked, err)
		}
		w.wantGroups("sub-bob")
	}
}

func TestAnInactiveUserIsCreatedOnlyOnceTheirAccessHasEnded(t *testing.T) {
	w := newWorld(t)
	const body = `{"userName":"alice","externalId":"sub-alice","active":false}`
	w.breakRevoker()
	w.do("POST", "Users", body).status(503)
	w.intercept(nil)
	alice := w.create("Users", body)
	w.wantRevoked(byID(alice), bySubject(alice, "sub-alice"))
}

func TestANewExternalIDIsANewPerson(t *testing.T) {
	const newcomer = `{"userName":"alice","externalId":"new","active":true}`
	type request struct {
		method, body string
		status       int
	}
	patch := func(operation string) request { return request{"PATCH", patchOf(operation), 200} }
	removal := patch(`{"op":"remove","path":"externalId"}`)
	for name, c := range map[string]struct {
		requests []request
		same     bool
	}{
		"a leaver's entry":      {[]request{patch(deactivate), {"PUT", newcomer, 200}}, false},
		"an active one":         {[]request{{"PUT", newcomer, 200}}, false},
		"by PATCH":              {[]request{patch(replace("externalId", "new"))}, false},
		"after a time of none":  {[]request{removal, patch(replace("title", "T")), patch(replace("externalId", "new"))}, false},
		"the same one restored": {[]request{removal, patch(replace("externalId", "sub-alice"))}, true},
		"a return":              {[]request{patch(deactivate), patch(reactivate)}, true},
		"a refused request":     {[]request{{"PUT", `{"userName":"bob","externalId":"new"}`, 409}}, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, matchBy("email", "userName"))
			alice, bob := w.addUser("alice"), w.addUser("bob")
			group := "Groups/" + w.create("Groups", `{"displayName":"Editors","members":[{"value":"`+alice+`"},{"value":"`+bob+`"}]}`)
			for _, r := range c.requests {
				w.revocations = nil
				w.do(r.method, "Users/"+alice, r.body).status(r.status)
			}
			w.wantGroups("sub-bob", "Editors")
			if c.same {
				w.wantRevoked()
				w.wantGroups("sub-alice", "Editors")
				return
			}
			w.wantRevoked(byID(alice))
			w.wantGroups("new")
			w.get(filtered("Groups", `members eq "`+alice+`"`)).lists()
			w.patch(group, addMember(alice)).status(204)
			w.patch("Users/"+alice, replace("title", "Editor")).status(200)
			w.wantGroups("new", "Editors")
		})
	}
}

func TestAFirstExternalIDKeepsTheGroups(t *testing.T) {
	w := newWorld(t)
	alice := w.create("Users", `{"userName":"alice"}`)
	w.create("Groups", `{"displayName":"Editors","members":[{"value":"`+alice+`"}]}`)
	w.patch("Users/"+alice, replace("externalId", "sub-alice")).status(200)
	w.wantGroups("sub-alice", "Editors")
}

func TestANewcomerHasNoGroupsDuringAnOutage(t *testing.T) {
	for _, broken := range []string{"RevokePerson", "ListGroupsOf", "ChangeMembers"} {
		w := newWorld(t)
		alice := w.addUser("alice")
		w.create("Groups", `{"displayName":"Editors","members":[{"value":"`+alice+`"}]}`)
		w.intercept(func(name string, call func() error) error {
			if name == broken {
				return errDown
			}
			return call()
		})
		w.patch("Users/"+alice, replace("externalId", "new")).status(503)
		w.wantGroups("new")
		w.intercept(nil)
		w.patch("Users/"+alice, replace("externalId", "new")).status(200)
		w.wantGroups("new")
		w.get(filtered("Groups", `members eq "`+alice+`"`)).lists()
	}
}
