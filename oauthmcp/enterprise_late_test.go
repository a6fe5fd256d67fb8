package oauthmcp_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// A lateTimer is a context whose timer has yet to fire, whatever its deadline.
type lateTimer struct {
	context.Context
	deadline time.Time
}

func (c lateTimer) Deadline() (time.Time, bool) { return c.deadline, true }

func TestNoGroupsAtTheDeadlineAreAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorkplace(t, func(c *oauthmcp.Config) {
			c.Enterprise.Groups = enterprise.GroupResolverFunc(func(context.Context, enterprise.Person) ([]string, error) {
				time.Sleep(time.Second)
				return nil, nil
			})
		})
		for left, want := range map[time.Duration]int{time.Second: http.StatusServiceUnavailable, 2 * time.Second: http.StatusBadRequest} {
			form := testkit.Params("grant_type", jagGrantType, "client_id", "desktop",
				"assertion", w.jag("alice", idpClaims{"client_id": "desktop"}))
			ctx, answer := lateTimer{t.Context(), time.Now().Add(left)}, httptest.NewRecorder()
			r := httptest.NewRequestWithContext(ctx, http.MethodPost, w.Endpoint("token"), strings.NewReader(form.Encode()))
			r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
			if w.Mux.ServeHTTP(answer, r); answer.Code != want {
				t.Errorf("with %v left: got %d %s, want %d", left, answer.Code, answer.Body, want)
			}
		}
	})
}

// Without the tenant's other names for a person, a revocation may have missed some of their grants.
func TestNoTenantAtTheDeadlineFailsARevocation(t *testing.T) {
	for left, want := range map[time.Duration]error{time.Second: context.DeadlineExceeded, 2 * time.Second: nil} {
		atWorkplace(t, func(t *testing.T, w *workplace) {
			token := w.token("alice")
			slow := w.Another(func(c *oauthmcp.Config) {
				changed := *c.Enterprise
				changed.Tenants = enterprise.TenantResolverFunc(func(context.Context, enterprise.TenantQuery) (enterprise.Tenant, error) {
					time.Sleep(time.Second)
					return enterprise.Tenant{}, enterprise.ErrNoTenant
				})
				c.Enterprise = &changed
			})
			who := enterprise.Revocation{Tenant: "acme", Issuer: acmeIssuer, Subject: "alice"}
			if err := slow.RevokePerson(lateTimer{t.Context(), time.Now().Add(left)}, who); !errors.Is(err, want) {
				t.Errorf("with %v left: got %v, want %v", left, err, want)
			}
			w.Call(token).Fails(http.StatusUnauthorized, "invalid_token")
		})
	}
}
