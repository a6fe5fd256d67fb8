package mcpgo

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"net/url"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/gooauthmcp/go-oauthmcp/internal/guard"
)

// serveSession passes r, the adapter's own copy of a request, to the SDK. To that, all who have no
// session share the one whose ID is empty, so they are kept apart here.
func (h *handler) serveSession(w http.ResponseWriter, r *http.Request) {
	id := r.Header.Get(guard.SessionHeader)
	if mcp.IsModernProtocol(r.Header.Get(mcp.HeaderProtocolVersion)) {
		id = "" // the SDK ignores it
	}
	switch {
	case id == "" && r.Method == http.MethodGet:
		// The shared session's stream would carry everyone's notifications.
		id, r.Header = rand.Text(), r.Header.Clone()
		r.Header.Set(guard.SessionHeader, id)
	case id == "" && r.Method == http.MethodPost:
		body, err := h.adapter.Guard.ReadBody(r)
		if err != nil {
			h.adapter.Server.WriteError(w, r, err)
			return
		}
		if isCancellation(body) {
			// It would cancel anyone's request that has the same ID. Hanging up cancels one's own.
			w.WriteHeader(http.StatusAccepted)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	defer h.adapter.Idle.Use(r.Context(), id, func() { h.endSession(id) })()
	h.next.ServeHTTP(&notificationFilter{w, &h.tasks, newTaskOwner(r.Context(), id)}, r)
}

// isCancellation reads a message with the SDK's own parser, so that the two agree.
func isCancellation(body []byte) bool {
	var message struct {
		Method mcp.MCPMethod `json:"method"`
	}
	_ = json.Unmarshal(body, &message) // the SDK refuses what cannot be read
	return message.Method == mcp.MethodNotificationCancelled
}

// endSession does what a client does when it leaves, which is the SDK's only way to end one session.
func (h *handler) endSession(id string) {
	r := &http.Request{
		Method: http.MethodDelete, URL: &url.URL{Path: "/"}, Host: "localhost", Header: http.Header{guard.SessionHeader: {id}},
	}
	h.surviveHooks(r.Context(), func() { h.next.ServeHTTP(discard{}, r) })
}

type discard struct{}

func (discard) Header() http.Header         { return http.Header{} }
func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) WriteHeader(int)             {}
