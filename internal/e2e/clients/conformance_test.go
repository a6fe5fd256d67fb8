package clients_test

import (
	"regexp"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

// TestConformance runs the authorization server scenarios of the official MCP
// conformance suite.
func TestConformance(t *testing.T) {
	forEachDeployment(t, func(t *testing.T, server *deployment) {
		d := newDesktop(t, server, "alice")
		suite := d.Start(harness.NodeModule(t, ".bin/conformance"), "authorization",
			"--url", server.Issuer, "--resource", server.Resource, "--client-id", testDocument)
		expect.NoError(t, d.approve(suite.Expect(`(` + regexp.QuoteMeta(server.Issuer) + `/oauth/authorize\?\S+)\s`)[1]))
		suite.Wait()
		// The suite also exits with 0 when it skips a check.
		suite.Expect(`Total: 3 passed, 0 failed`)
	})
}
