package faults

import (
	"net/http"
	"net/url"
	"strconv"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
)

func TestSCIMCreation(t *testing.T) {
	create := func(active bool) func(*world) attempt {
		return func(w *world) attempt {
			body := `{"schemas":["urn:ietf:params:scim:schemas:core:2.0:User"],"userName":"alice","externalId":"alice","active":` + strconv.FormatBool(active) + `}`
			return w.withEffects(func() *testkit.Response { return w.scim(http.MethodPost, "Users", body) }, func(result) {
				// An identity provider that gets 409 looks the user up. A second entry would lock alice out.
				found := w.scim(http.MethodGet, "Users?filter="+url.QueryEscape(`userName eq "alice"`), "").OK()
				if n := testkit.Decode[struct{ TotalResults int }](found).TotalResults; n != 1 {
					w.T.Fatalf("the directory has alice %d times", n)
				}
				if r := w.idJAG(w.globex, "service", "alice")(); active {
					w.admits(r)
				} else {
					r.Fails(http.StatusBadRequest, "not_in_directory")
				}
			})
		}
	}
	sweep(t,
		flow{name: "active", prepare: create(true), exceptions: []exception{repeatedCreation}},
		flow{name: "inactive", prepare: create(false), exceptions: []exception{repeatedCreation}},
	)
}
