package httpapi

import (
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
)

// A Responder turns errors into responses, and reports them.
type Responder struct {
	URLs  URLs
	Audit *audit.Log
	// AnonymousBodies is for all bodies that are read before their sender is known.
	AnonymousBodies *BodyBudget
	// EndpointName returns an observer's name for a path, or "". It is nil without an observer.
	EndpointName func(path string) string
}

// An Action is an endpoint's work. It notes in the event what it learns, and either writes a
// response or returns an error.
type Action func(w http.ResponseWriter, r *http.Request, event *audit.Event) error

// API makes an endpoint for programs, which takes one method and gives its errors as JSON.
func (rs *Responder) API(method string, do Action) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r, span := rs.Observe(r)
		var event audit.Event
		var err error
		defer func() { span.EndGrantType(event.GrantType, err) }()
		if r.Method == method || (r.Method == http.MethodHead && method == http.MethodGet) {
			err = do(w, r, &event)
		} else {
			w.Header().Set("Allow", method)
			err = catalog.MethodNotAllowed
		}
		if err != nil {
			failure := rs.Audit.Answer(r.Context(), event, err)
			rs.WriteError(w, failure)
			err = failure
		}
	})
}

// CrossOriginAPI is [Responder.API] for an endpoint that clients in a browser call. It must
// read no cookies.
func (rs *Responder) CrossOriginAPI(method string, do Action) http.Handler {
	next := rs.API(method, do)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodOptions {
			AnswerPreflight(w, r, method)
			return
		}
		AllowCrossOrigin(w, r)
		next.ServeHTTP(w, r)
	})
}

// WriteJSON sends a response that no cache may keep (RFC 6749 §5.1).
func WriteJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
}

// An ErrorBody is an error response (RFC 6749 §5.2).
type ErrorBody struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`
	URI         string `json:"error_uri"`
	// Reference is also in the log line and the event.
	Reference string `json:"reference"`
	// Reason and Link repeat a denial's words, which the description can give only in ASCII.
	Reason string `json:"reason,omitempty"`
	Link   string `json:"link,omitempty"`
}

// ErrorBody returns all that the requester may see of a failure.
func (rs *Responder) ErrorBody(failure *catalog.Error) ErrorBody {
	body := ErrorBody{
		Code: failure.Reply().Code, Description: failure.Description(), URI: rs.URLs.URL(Errors) + "#" + failure.ID, Link: failure.Link,
		Reference: failure.Reference,
	}
	switch failure.ID {
	case catalog.NotEntitled.ID, catalog.CallRefused.ID, catalog.OverQuota.ID:
		body.Reason = failure.Detail
	}
	return body
}

// WriteError sends a failure as JSON.
func (rs *Responder) WriteError(w http.ResponseWriter, failure *catalog.Error) {
	SetRetryAfter(w, failure)
	WriteJSON(w, failure.Reply().Status, rs.ErrorBody(failure))
}

// SetRetryAfter says when to repeat a request whose failure is retryable.
func SetRetryAfter(w http.ResponseWriter, failure *catalog.Error) {
	if failure.Retryable() {
		w.Header().Set("Retry-After", strconv.Itoa(failure.SecondsToWait()))
	}
}
