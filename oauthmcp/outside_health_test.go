package oauthmcp_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func TestCheckTriesAnOutsideIssuersKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, o := trustOutside(t, asGuardOnly)
		wantUnhealthy(t, s.Another(func(c *oauthmcp.Config) {
			c.OutsideIssuers = []oauthmcp.OutsideIssuer{{Issuer: outsideURL + "/"}}
		}), "", "must be exactly")
		wantHealthy(t, s)

		var missing http.HandlerFunc = http.NotFound
		o.broken.Store(&missing)
		wantHealthy(t, s) // it still has the keys
		time.Sleep(time.Hour)
		wantUnhealthy(t, s, "", "keys of "+outsideURL)
	})
}

func TestCheckTriesTheCredentialsForIntrospection(t *testing.T) {
	s, o := trustOutside(t, withIntrospection)
	if wantHealthy(t, s); o.requests.Load() != 1 {
		t.Errorf("an issuer that may have no keys got %d requests", o.requests.Load())
	}
	s.Config.OutsideIssuers[0].Introspection.ClientSecret = "wrong"
	wantUnhealthy(t, s.Another(), "", "status 401")
}
