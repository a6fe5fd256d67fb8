package discovery

import (
	"net/http"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
)

// An ErrorList is the catalog as clients see it.
type ErrorList struct {
	Errors     []ErrorEntry `json:"errors"`
	Exceptions string       `json:"exceptions"`
}

// An ErrorEntry is one kind of failure.
type ErrorEntry struct {
	ID         string `json:"id"`
	Code       string `json:"error"`
	Status     int    `json:"status"`
	Retryable  bool   `json:"retryable"`
	RetryAfter int    `json:"retry_after,omitempty"`
	Message    string `json:"message"`
}

// Errors returns the list that every error_uri points into.
func Errors() ErrorList {
	list := ErrorList{Exceptions: catalog.Exceptions}
	for _, e := range catalog.All() {
		list.Errors = append(list.Errors, ErrorEntry{e.ID, e.Code, e.Status, e.Retryable(), e.RetryAfter, e.Message})
	}
	return list
}

// ErrorsHandler serves [Errors] as JSON to those who ask for that, and leaves browsers to page.
func (p *Publisher) ErrorsHandler(page http.Handler) http.Handler {
	asJSON := p.fixed(jsonDocument("application/json", Errors()))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Add("Vary", "Accept")
		if (r.Method != http.MethodGet && r.Method != http.MethodHead) || httpapi.WantsJSON(r) {
			asJSON.ServeHTTP(w, r)
			return
		}
		r = r.Clone(r.Context())
		r.Method = http.MethodGet // pages refuse HEAD, because the GET of most can write
		page.ServeHTTP(w, r)
	})
}
