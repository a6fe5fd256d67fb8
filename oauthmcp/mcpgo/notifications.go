package mcpgo

import (
	"bytes"
	"encoding/json"
	"net/http"

	"github.com/mark3labs/mcp-go/mcp"
)

// A notificationFilter keeps the status of other people's tasks out of an event stream. The SDK
// sends it to every client, and writes each event's data in one piece.
type notificationFilter struct {
	http.ResponseWriter
	tasks  *tasks
	caller taskOwner
}

func (w *notificationFilter) Write(p []byte) (int, error) {
	data, isEvent := bytes.CutPrefix(p, []byte("event: message\ndata: "))
	if isEvent && w.isForeign(data) {
		return len(p), nil
	}
	return w.ResponseWriter.Write(p)
}

func (w *notificationFilter) isForeign(data []byte) bool {
	if !bytes.Contains(data, []byte(mcp.MethodNotificationTasksStatus)) {
		return false
	}
	var message struct {
		Method string `json:"method"`
		Params params `json:"params"`
	}
	_ = json.Unmarshal(data, &message) // a status without a readable ID is nobody's
	return message.Method == mcp.MethodNotificationTasksStatus && !w.tasks.shows(message.Params.TaskID, w.caller)
}

// Flush implements [http.Flusher].
func (w *notificationFilter) Flush() { _ = http.NewResponseController(w.ResponseWriter).Flush() }

// Unwrap is for [http.ResponseController].
func (w *notificationFilter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
