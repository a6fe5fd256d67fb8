package oauthmcp_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

// RFC 7662 §4.
func TestNoIntrospectionIsReliedOnPastItsExp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, o := trustOutside(t, withIntrospection)
		token := o.opaqueToken(oauthmcptest.Claims{"exp": time.Now().Add(10 * time.Second).Unix()})
		s.Call(token).OK()
		time.Sleep(10 * time.Second)
		wantInvalidToken(t, s.Call(token), "expired")
	})
}
