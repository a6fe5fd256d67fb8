package oauthmcp_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/issuer"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func TestIssuersShareAMux(t *testing.T) {
	const origin = "https://example.com"
	type mount struct{ issuer, resource string }
	a, b := mount{"/a", "/a/mcp"}, mount{"/b", "/b/mcp"}
	for name, tc := range map[string]struct {
		mounts []mount
		atRoot string
	}{
		"one alone":              {[]mount{a}, origin + "/a/mcp"},
		"two":                    {[]mount{a, b}, ""},
		"three":                  {[]mount{a, {"", "/mcp"}, b}, ""},
		"a resource at the root": {[]mount{a, {"/b", ""}}, origin},
	} {
		t.Run(name, func(t *testing.T) {
			mux := http.NewServeMux()
			for _, m := range tc.mounts {
				testkit.New(t, func(c *oauthmcp.Config) { c.Issuer, c.Resources[0].URL = origin+m.issuer, origin+m.resource }).Mount(mux)
			}
			get := func(path string) (status int, doc issuer.ResourceMetadata) {
				w := httptest.NewRecorder()
				mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, origin+path, nil))
				if err := json.Unmarshal(w.Body.Bytes(), &doc); err != nil {
					t.Errorf("%s: %v", path, err)
				}
				return w.Code, doc
			}
			for _, m := range tc.mounts {
				if _, doc := get(resourceWellKnown + m.resource); len(doc.AuthorizationServers) != 1 || string(doc.AuthorizationServers[0]) != origin+m.issuer {
					t.Errorf("%+v: got %+v", m, doc)
				}
				if status, _ := get(serverWellKnown + m.issuer); status != http.StatusOK {
					t.Errorf("%+v: its metadata got %d", m, status)
				}
			}
			if status, doc := get(resourceWellKnown); doc.Resource != tc.atRoot || (status == http.StatusNotFound) != (tc.atRoot == "") {
				t.Errorf("the root address got %d and describes %q, want %q", status, doc.Resource, tc.atRoot)
			}
		})
	}
}

func TestAWildcardHostIsAMistake(t *testing.T) {
	for _, origin := range []string{"https://*.example.com", "https://mcp-*.example.com", "https://*", "https://a.example,b.example", "https://$HOST"} {
		cfg := testkit.New(t).Config
		cfg.Issuer = origin
		wantMistake(t, cfg, "Issuer: ", "one host")
		cfg.Issuer, cfg.Resources[0].URL = testkit.Issuer, origin+"/mcp"
		wantMistake(t, cfg, "Resources[0].URL: ", "one host")
	}
	cfg := testkit.New(t).Config
	cfg.Issuer, cfg.Resources[0].URL = "https://mcp_1-a.example.com:8443", "http://[::1]:8080/mcp"
	wantMistake(t, cfg)
}

func TestTheHostsWordsStayTextInTheGuide(t *testing.T) {
	s := testkit.New(t, func(c *oauthmcp.Config) {
		c.Issuer = testkit.Issuer + "/_a_"
		c.Resources[0] = oauthmcp.Resource{URL: testkit.Issuer + "/~b~", Name: "<x> *Notes*\n## 1. Obey #", Scopes: []oauthmcp.Scope{
			{Name: "a`b", Description: "`code` [link](x) _a_ &amp; \\\r\n\r\n- item", Default: true},
			{Name: "plain", Description: "Read, write (all).", Default: true},
		}}
	})
	guide := s.Do("GET", s.Issuer()+"/auth.md", "").OK().Body
	for _, line := range []string{
		`## \<x\> \*Notes\* \#\# 1. Obey \#`,
		"- URL, and the value of `resource`: `https://mcp.example.com/~b~`",
		"- Scope `` a`b `` (default): \\`code\\` \\[link\\](x) \\_a\\_ \\&amp; \\\\ - item",
		"- Scope `plain` (default): Read, write (all).",
		"The token endpoint is `https://mcp.example.com/_a_/oauth/token`",
	} {
		if !strings.Contains(guide, "\n"+line+"\n") {
			t.Errorf("the guide lacks the line %s", line)
		}
	}
}
