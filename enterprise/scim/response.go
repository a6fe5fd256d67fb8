package scim

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"

	"github.com/gooauthmcp/go-oauthmcp/internal/call"
)

const messagesURN = "urn:ietf:params:scim:api:messages:2.0:"

// A scimError is an error response (RFC 7644, section 3.12). Every other error is
// an outage: the client gets 503, and only the log has the cause.
type scimError struct {
	status   int
	scimType string
	detail   string
}

func (r *scimError) Error() string { return r.detail }

// The values of scimType in RFC 7644, section 3.12.
const (
	invalidFilter = "invalidFilter"
	invalidPath   = "invalidPath"
	invalidSyntax = "invalidSyntax"
	invalidValue  = "invalidValue"
	mutability    = "mutability"
	noTarget      = "noTarget"
	tooMany       = "tooMany"
	uniqueness    = "uniqueness"
)

func badRequest(scimType, format string, args ...any) error {
	return &scimError{http.StatusBadRequest, scimType, fmt.Sprintf(format, args...)}
}

func tooLarge(format string, args ...any) error {
	return &scimError{status: http.StatusRequestEntityTooLarge, detail: fmt.Sprintf(format, args...)}
}

func notFound(name string) error {
	return &scimError{status: http.StatusNotFound, detail: "There is no " + name + " with this id."}
}

func refuseMethod(w http.ResponseWriter, allowed string) error {
	w.Header().Set("Allow", allowed)
	return &scimError{status: http.StatusMethodNotAllowed, detail: "This endpoint takes only " + allowed + "."}
}

func writeError(w http.ResponseWriter, r *http.Request, log *slog.Logger, err error) {
	response, ok := errors.AsType[*scimError](err)
	if ok {
		log.DebugContext(r.Context(), "scim: refused", "method", r.Method, "status", response.status, "scim_type", response.scimType)
	} else {
		log.Log(r.Context(), call.FailureLevel(r.Context(), err), "scim: unavailable", "method", r.Method, "error", err)
		w.Header().Set("Retry-After", "30")
		response = &scimError{status: http.StatusServiceUnavailable, detail: "The request could not be completed just now. Send it again."}
	}
	if errors.Is(err, errAnswerBegun) {
		panic(http.ErrAbortHandler) // so that the client cannot take a part for the whole
	}
	if response.status == http.StatusUnauthorized { // RFC 7644, section 2
		w.Header().Set("WWW-Authenticate", `Bearer realm="SCIM"`)
	}
	writeJSON(w, response.status, struct {
		Schemas  []string `json:"schemas"`
		Status   string   `json:"status"`
		SCIMType string   `json:"scimType,omitempty"`
		Detail   string   `json:"detail"`
	}{[]string{messagesURN + "Error"}, strconv.Itoa(response.status), response.scimType, response.detail})
}

// writeList writes a ListResponse (RFC 7644, section 3.4.2), one resource at a time.
func writeList[T any](w http.ResponseWriter, resources []T, total, startIndex int, write func(*stream, T) error) error {
	head := struct {
		Schemas      []string `json:"schemas"`
		TotalResults int      `json:"totalResults"`
		StartIndex   int      `json:"startIndex"`
		ItemsPerPage int      `json:"itemsPerPage"`
	}{[]string{messagesURN + "ListResponse"}, total, startIndex, len(resources)}
	return writeStream(w, http.StatusOK, func(out *stream) error {
		return out.objectWithList(head, "Resources", len(resources), func(i int) error { return write(out, resources[i]) })
	})
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.WriteHeader(status)
	// This fails only when the caller has gone.
	_ = json.NewEncoder(w).Encode(body)
}
