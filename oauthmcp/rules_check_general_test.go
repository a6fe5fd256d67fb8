package oauthmcp_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func TestARuleOfItsOwnDoesNotTakeACallFromAGeneralCheck(t *testing.T) {
	type byKey = map[string]oauthmcp.Requirement
	var asked []string
	checked := func(name string, public bool) oauthmcp.Requirement {
		return oauthmcp.Requirement{Public: public, Check: func(context.Context, oauthmcp.Call) error {
			asked = append(asked, name)
			return nil
		}}
	}
	general, public := checked("default", false), checked("default", true)
	tool, listen := readProject("alice"), rpcCall("subscriptions/listen", `{"notifications":{"resourceSubscriptions":["notes://1"]}}`)
	for name, tc := range map[string]struct {
		rules oauthmcp.Rules
		body  string // none for a DELETE
		want  string
	}{
		"a tool's scope": {oauthmcp.Rules{Default: general, Tools: byKey{"read": requiresWrite}}, tool, "default"},
		"a prompt's":     {oauthmcp.Rules{Default: general, Prompts: byKey{"p": requiresWrite}}, rpcCall("prompts/get", `{"name":"p"}`), "default"},
		"a URI's":        {oauthmcp.Rules{Default: general, Resources: byKey{"notes://*": requiresWrite}}, rpcCall("resources/read", `{"uri":"notes://1"}`), "default"},
		"a method's":     {oauthmcp.Rules{Default: general, Methods: byKey{"tools/call": requiresWrite}}, tool, "default"},
		"a DELETE's":     {oauthmcp.Rules{Default: general, Methods: byKey{"DELETE": requiresWrite}}, "", "default"},
		"three checks": {
			oauthmcp.Rules{Default: general, Methods: byKey{"tools/call": checked("method", false)}, Tools: byKey{"read": checked("tool", false)}},
			tool, "default method tool",
		},
		"a public method between": {
			oauthmcp.Rules{Default: general, Methods: byKey{"tools/call": requiresNoOne}, Tools: byKey{"read": requiresWrite}}, tool, "default",
		},
		"a public tool, below a check for the signed-in": {oauthmcp.Rules{Default: general, Tools: byKey{"read": requiresNoOne}}, tool, ""},
		"a public tool, below a public check":            {oauthmcp.Rules{Default: public, Tools: byKey{"read": requiresNoOne}}, tool, "default"},
		"a public listener that names a URI": {
			oauthmcp.Rules{Methods: byKey{"subscriptions/listen": checked("listen", true), "resources/read": checked("read", false)}}, listen, "listen read",
		},
	} {
		s := testkit.New(t, guardRules(tc.rules))
		token := s.Client().SignIn("alice", "scope", readAndWrite).AccessToken
		asked = nil
		if tc.body == "" {
			s.Do(http.MethodDelete, testkit.Resource, "", "Authorization", "Bearer "+token).OK()
		} else {
			postToGuard(s, token, tc.body).OK()
		}
		if got := strings.Join(asked, " "); got != tc.want {
			t.Errorf("%s: the checks were %q, want %q", name, got, tc.want)
		}
	}
}

func TestAGeneralChecksNoOutranksAToolsYes(t *testing.T) {
	s := testkit.New(t, guardRules(oauthmcp.Rules{
		Default: oauthmcp.Requirement{Check: ownProject},
		Tools:   map[string]oauthmcp.Requirement{"read": {Check: func(context.Context, oauthmcp.Call) error { return nil }}},
	}))
	token := s.Client().SignIn("alice").AccessToken
	postToGuard(s, token, readProject("bob")).Fails(403, "call_refused")
	// The limit is on calls, however many checks each has.
	postToGuard(s, token, "["+strings.Join(slices.Repeat([]string{readProject("alice")}, 100), ",")+"]").OK()
}

func TestAPublicInitializeSparesNoOtherDeleteItsCheck(t *testing.T) {
	s := testkit.New(t, guardRules(oauthmcp.Rules{
		Default: oauthmcp.Requirement{Check: func(context.Context, oauthmcp.Call) error { return oauthmcp.ErrDenied }},
		Methods: map[string]oauthmcp.Requirement{"initialize": requiresNoOne},
	}))
	s.Mux.Handle("/files/", s.Protect(http.NotFoundHandler()))
	alices := []string{"Authorization", "Bearer " + s.Client().SignIn("alice").AccessToken}
	s.Do(http.MethodDelete, testkit.Resource, "", alices...).OK()
	s.Do(http.MethodDelete, testkit.Issuer+"/files/1", "", alices...).Fails(403, "call_refused")

	r := httptest.NewRequest(http.MethodDelete, testkit.Resource, nil)
	r.Header.Set(alices[0], alices[1])
	if _, err := s.Verify(r); err == nil || !strings.Contains(err.Error(), "call_refused") {
		t.Errorf("Verify returned %v", err)
	}
}
