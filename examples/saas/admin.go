package main

import (
	"cmp"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gooauthmcp/go-oauthmcp/cimd"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// admin is the API by which customers are made and removed.
type admin struct {
	token string
	db    database
	notes *notes
	srv   *oauthmcp.Server
	// network says whether a provider may be on loopback.
	network cimd.Network
}

func (a admin) mount(mux *http.ServeMux) {
	mux.Handle("PUT /admin/customers/{id}", a.handler(a.put))
	mux.Handle("DELETE /admin/customers/{id}", a.handler(a.delete))
}

// customerID is a tenant's ID that is also fit for a URL.
var customerID = regexp.MustCompile(`^[A-Za-z0-9_-][A-Za-z0-9._-]{0,63}$`)

// A badRequestError is the caller's mistake. Any other error is an outage.
type badRequestError struct{ error }

func (a admin) handler(do func(r *http.Request, id string) error) http.Handler {
	return http.MaxBytesHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if a.token == "" || subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+a.token)) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "Send ADMIN_TOKEN as a bearer token.", http.StatusUnauthorized)
			return
		}
		if !customerID.MatchString(r.PathValue("id")) {
			http.Error(w, "An ID is 1 to 64 letters, digits, dots, hyphens and underscores, and does not begin with a dot.", http.StatusBadRequest)
			return
		}
		switch err := do(r, r.PathValue("id")); {
		case errors.As(err, &badRequestError{}):
			http.Error(w, err.Error(), http.StatusBadRequest)
		case err != nil:
			slog.Error("changing a customer failed", "cause", err)
			w.Header().Set("Retry-After", "5")
			http.Error(w, "The change may be incomplete. Send it again.", http.StatusServiceUnavailable)
		default:
			w.WriteHeader(http.StatusNoContent)
		}
	}), 1<<20)
}

func (a admin) put(r *http.Request, id string) error {
	var in struct {
		Name    string   `json:"name"`
		Members []string `json:"members"`
		SSO     *sso     `json:"sso"`
	}
	body := json.NewDecoder(transform.NewReader(r.Body, unicode.BOMOverride(transform.Nop)))
	body.DisallowUnknownFields()
	if err := body.Decode(&in); err != nil {
		return badRequestError{fmt.Errorf("the body must be a JSON object of up to 1 MiB, with name, members and perhaps sso: %w", err)}
	}
	if _, err := body.Token(); !errors.Is(err, io.EOF) {
		return badRequestError{errors.New("the body has more after its JSON object")}
	}
	if len(in.Name) > 200 {
		return badRequestError{errors.New("the name is over the limit of 200 bytes")}
	}
	c := customer{ID: id, Name: cmp.Or(in.Name, id), SSO: in.SSO}
	if c.SSO != nil {
		if err := c.provider().Validate(a.network); err != nil {
			return badRequestError{fmt.Errorf("sso: %w", err)}
		}
	}
	return a.db.put(r.Context(), c, in.Members)
}

// delete ends the grants and the notes too, since the next customer with this ID will have the same workspace's ID.
func (a admin) delete(r *http.Request, id string) error {
	if err := a.db.delete(r.Context(), id); err != nil {
		return err
	}
	defer a.notes.forget(id)
	return a.srv.RevokeGrants(r.Context(), oauthmcp.Selector{Tenant: id})
}
