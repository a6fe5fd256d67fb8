package oauthmcp_test

import (
	"context"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// wantMistake checks that New refuses cfg with all of the words or, given none, accepts it.
func wantMistake(t *testing.T, cfg oauthmcp.Config, words ...string) {
	t.Helper()
	_, err := oauthmcp.New(cfg)
	if (err != nil) != (len(words) > 0) {
		t.Fatalf("got %v, want a mistake with %q", err, words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q is not in: %v", word, err)
		}
	}
}

func TestAScopeThatNothingChecksIsAMistake(t *testing.T) {
	type scopes = []oauthmcp.Scope
	read, write := oauthmcp.Scope{Name: "read", Default: true}, oauthmcp.Scope{Name: "write", Implies: []string{"read"}}
	admin := oauthmcp.Scope{Name: "admin", Implies: []string{"write"}}
	needs := func(scope string) oauthmcp.Requirement { return oauthmcp.Requirement{Scopes: []string{scope}} }
	for name, tc := range map[string]struct {
		scopes  scopes
		rules   oauthmcp.Rules
		refused string
	}{
		"no rules":                  {scopes{read, {Name: "write"}}, oauthmcp.Rules{}, "write"},
		"it implies only a default": {scopes{read, write}, oauthmcp.Rules{Default: needs("read")}, "write"},
		"only an entitlement":       {scopes{read, write}, oauthmcp.Rules{Tools: rulesByName{"add": requiresPro}}, "write"},
		"another scope has a rule":  {scopes{read, {Name: "share"}, write}, oauthmcp.Rules{Default: needs("write")}, "share"},
		"another scope is checked":  {scopes{read, write, {Name: "share", CheckedByHandler: true}}, oauthmcp.Rules{}, "write"},

		"only defaults":           {scopes{read}, oauthmcp.Rules{}, ""},
		"a default implies it":    {scopes{{Name: "all", Default: true, Implies: []string{"some"}}, {Name: "some"}}, oauthmcp.Rules{}, ""},
		"a tool needs it":         {scopes{read, write}, oauthmcp.Rules{Tools: rulesByName{"add": needs("write")}}, ""},
		"a prompt needs it":       {scopes{read, write}, oauthmcp.Rules{Prompts: rulesByName{"draft": needs("write")}}, ""},
		"a URI needs it":          {scopes{read, write}, oauthmcp.Rules{Resources: rulesByName{"notes://*": needs("write")}}, ""},
		"a method needs it":       {scopes{read, write}, oauthmcp.Rules{Methods: rulesByName{"tools/call": needs("write")}}, ""},
		"it implies a needed one": {scopes{read, write, admin}, oauthmcp.Rules{Default: needs("write")}, ""},
		"a needed one implies it": {scopes{read, write, admin}, oauthmcp.Rules{Default: needs("admin")}, ""},
		"a handler checks it":     {scopes{read, {Name: "write", CheckedByHandler: true}}, oauthmcp.Rules{}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := testkit.New(t).Config
			cfg.Resources[0].Scopes, cfg.Resources[0].Rules = tc.scopes, tc.rules
			if tc.refused == "" {
				wantMistake(t, cfg)
				return
			}
			wantMistake(t, cfg, "Resources[0].Scopes[1]", `"`+tc.refused+`"`, "Rules", "CheckedByHandler")
		})
	}
}

func TestAMethodThatMCPLacksIsAMistakeUnlessDeclared(t *testing.T) {
	cfg := testkit.New(t).Config
	for _, key := range []string{"resource/read", "Tools/call", "tools/call ", "POST", "get", "acme/reindex"} {
		cfg.Resources[0].Rules = oauthmcp.Rules{Methods: rulesByName{key: requiresWrite}, CustomMethods: []string{"acme/other"}}
		wantMistake(t, cfg, `Rules.Methods["`+key+`"]`, "CustomMethods")
	}
	cfg.Resources[0].Rules = oauthmcp.Rules{Tools: rulesByName{"": requiresWrite}}
	wantMistake(t, cfg, `Rules.Tools[""]`, "Default")

	for _, method := range []string{"resources/list", "logging/setLevel", "tasks/result", "tasks/update", "server/discover", "acme/reindex"} {
		rules := oauthmcp.Rules{Methods: rulesByName{method: requiresWrite}, CustomMethods: []string{"acme/reindex"}}
		if got := leastCaller(testkit.New(t, guardRules(rules)))("POST", rpcCall(method, "{}")); got != "writer" {
			t.Errorf("%s: got %s, want writer", method, got)
		}
	}
}

func TestARuleWithoutScopesNeedsTheUsualOnes(t *testing.T) {
	const read, write = "notes:read", "notes:write"
	for name, tc := range map[string]struct {
		rules            oauthmcp.Rules
		allowed, refused string
	}{
		"an entitlement":             {oauthmcp.Rules{Tools: rulesByName{"export": requiresPro}}, read, write},
		"a method's entitlement":     {oauthmcp.Rules{Methods: rulesByName{"tools/call": requiresPro}}, read, write},
		"Default's entitlement":      {oauthmcp.Rules{Default: requiresPro}, read, write},
		"under a public Default":     {oauthmcp.Rules{Tools: rulesByName{"export": requiresPro}, Default: requiresNoOne}, read, write},
		"under a Default with scope": {oauthmcp.Rules{Tools: rulesByName{"export": requiresPro}, Default: requiresWrite}, write, read},
		"an empty rule under one":    {oauthmcp.Rules{Tools: rulesByName{"export": {}}, Default: requiresWrite}, write, read},
		"an empty rule alone":        {oauthmcp.Rules{Tools: rulesByName{"export": {}}}, write, ""},
		"a public rule":              {oauthmcp.Rules{Tools: rulesByName{"export": requiresNoOne}, Default: requiresWrite}, read, ""},
		"its own scopes": {
			oauthmcp.Rules{Tools: rulesByName{"export": {Scopes: []string{write}, Entitlements: []string{"pro"}}}}, write, read,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := testkit.New(t, guardRules(tc.rules), func(c *oauthmcp.Config) {
				c.Entitlements = oauthmcp.EntitlementVerifierFunc(func(context.Context, oauthmcp.Principal) ([]string, error) {
					return []string{"pro"}, nil
				})
			})
			c := s.Client()
			s.CallTool(c.SignIn("alice", "scope", tc.allowed).AccessToken, "export").OK()
			if tc.refused != "" {
				s.CallTool(c.SignIn("alice", "scope", tc.refused).AccessToken, "export").Fails(403, "insufficient_scope")
			}
		})
	}
}
