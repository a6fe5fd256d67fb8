package guard

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/mcpcall"
)

// ChatGPT offers a sign-in for one tool only if the call is answered with 200, and a result that holds
// the challenge. Other clients act only on a 401 or a 403, so no one answer serves both. Anyone can
// send this User-Agent, which changes how a refusal is worded and nothing else.
const chatGPTAgent = "openai-mcp"

// A toolChallenge is the result of a tool that was not run.
type toolChallenge struct {
	ResultType string         `json:"resultType"`
	IsError    bool           `json:"isError"`
	Content    [1]textContent `json:"content"`
	Meta       struct {
		Challenges [1]string `json:"mcp/www_authenticate"`
	} `json:"_meta"`
}

type textContent struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// toolChallengeID returns the id of a call that is to get its refusal as a result, or nil. A token
// that is not valid keeps its 401, on which ChatGPT refreshes without asking the person.
func toolChallengeID(r *http.Request, e *Error) json.RawMessage {
	body, wasRead := r.Body.(*inspectedBody)
	needsConsent := e.Failure.Entry == catalog.MissingToken || e.Failure.Entry == catalog.InsufficientScope
	if !wasRead || !needsConsent || e.UsesDPoP || e.Resource.RequiresDPoP ||
		r.Method != http.MethodPost || !strings.HasPrefix(r.UserAgent(), chatGPTAgent) {
		return nil
	}
	if len(body.calls) == 0 || body.calls[0].Method != "tools/call" {
		return nil
	}
	return mcpcall.RequestID(body.text) // which is nil for a batch
}

// writeToolChallenge words the challenge as ChatGPT needs it: always with an error and its description.
func writeToolChallenge(w http.ResponseWriter, id json.RawMessage, e *Error) {
	// The catalog's words are for a developer, and these reach the person.
	challenge, description := e.challenge("Bearer"), "Allow more permissions to use this tool."
	w.Header().Set("WWW-Authenticate", challenge)
	if e.Failure.Entry == catalog.MissingToken {
		challenge, description = challenge+`, error="`+e.Failure.Code+`"`, "Sign in to use this tool."
	}
	result := toolChallenge{ResultType: "complete", IsError: true, Content: [1]textContent{{"text", description}}}
	result.Meta.Challenges[0] = challenge + `, error_description="` + description + `"`
	httpapi.WriteJSON(w, http.StatusOK, struct {
		Version string          `json:"jsonrpc"`
		ID      json.RawMessage `json:"id"`
		Result  toolChallenge   `json:"result"`
	}{"2.0", id, result})
}
