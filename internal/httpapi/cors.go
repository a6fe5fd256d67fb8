package httpapi

import (
	"cmp"
	"net/http"
)

// AllowCrossOrigin lets pages of any origin read the response. That is safe only where no
// cookie is read.
func AllowCrossOrigin(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Access-Control-Allow-Origin", "*")
	// A cache can hand a page the answer to a program's GET, but never to its POST.
	if r.Method != http.MethodPost || len(r.Header["Origin"]) > 0 {
		h.Set("Access-Control-Expose-Headers", "WWW-Authenticate, Retry-After, ETag, Mcp-Session-Id, Mcp-Protocol-Version")
	}
}

// AnswerPreflight answers an OPTIONS request, and allows the methods from any origin.
func AnswerPreflight(w http.ResponseWriter, r *http.Request, methods string) {
	// MCP has open-ended Mcp-Param-* headers, and a wildcard would not cover Authorization.
	headers := cmp.Or(r.Header.Get("Access-Control-Request-Headers"), "Authorization, Content-Type, If-None-Match")
	h := w.Header()
	h.Set("Access-Control-Allow-Origin", "*")
	h.Set("Access-Control-Allow-Headers", headers)
	h.Set("Access-Control-Allow-Methods", methods)
	h.Set("Access-Control-Max-Age", "7200")
	h.Add("Vary", "Access-Control-Request-Headers")
	w.WriteHeader(http.StatusNoContent)
}
