// Package mcpcall tells the guard what an MCP request will run.
//
// The guard and the MCP server each parse the same bytes, and JSON parsers
// differ: in which of two equal keys wins, in whether "Name" is "name", in what
// becomes of a broken character, in whether anything may follow the value.
// Rather than imitate one of them, Parse refuses every request on which they
// could disagree. It checks only the members that route a message, so a tool's
// arguments may hold any JSON.
package mcpcall

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/gooauthmcp/go-oauthmcp/internal/strictjson"
)

// Kind is the sort of thing that a Call names.
type Kind int

// The kinds of Call.
const (
	None Kind = iota // the message names nothing, like tools/list
	Tool
	Prompt
	Resource
	Task // only in a subscription
)

// A Call is one thing that a request asks of the server.
type Call struct {
	// Method is the JSON-RPC method, or "" for the client's response to a
	// request from the server.
	Method string
	Kind   Kind
	// Name is a tool's or prompt's name, a task's ID, or a resource's URI or URI template,
	// exactly as the server will look it up. It is "" only when Kind is None.
	Name string
}

// Every error from Parse wraps one of these. Its text repeats nothing from the
// request, so it is safe to show and to log.
var (
	ErrMalformed      = errors.New("malformed MCP request")
	ErrHeaderMismatch = errors.New("MCP header does not match the body")
	ErrEncoded        = errors.New("encoded MCP request")
)

// maxCalls bounds the result, which could otherwise be many times the size of
// the body.
const maxCalls = 10_000

var errTooManyCalls = malformed("it holds more than %d calls", maxCalls)

// Parse returns the calls in the body of a POST to an MCP endpoint, in order:
// for each message, one for each thing that it names, or one of kind None.
// Without an error there is at least one, and with [ErrHeaderMismatch] too.
//
// The Mcp-Method and Mcp-Name headers may be absent, as they are in older
// protocol versions, but each value that is present must agree with the body.
func Parse(header http.Header, body []byte) ([]Parsed, error) {
	for _, coding := range header.Values("Content-Encoding") {
		if coding != "" {
			return nil, fmt.Errorf("%w: send the body without Content-Encoding", ErrEncoded)
		}
	}
	if err := checkCharset(header); err != nil {
		return nil, err
	}
	value, err := strictjson.Parse(body)
	if err != nil {
		return nil, errSyntax
	}
	calls, err := parseBody(value)
	if err != nil {
		return nil, err
	}
	return calls, checkHeaders(header, calls)
}

// parseBody reads one message, or a batch of them (JSON-RPC 2.0, section 6).
func parseBody(body strictjson.Value) (calls []Parsed, err error) {
	if !body.IsArray() {
		return appendMessage(nil, body)
	}
	for message := range body.Elements() {
		calls, err = appendMessage(calls, message)
		if err != nil {
			return nil, err
		}
		if len(calls) > maxCalls {
			return nil, errTooManyCalls
		}
	}
	if len(calls) == 0 {
		return nil, malformed("the batch is empty")
	}
	return calls, nil
}

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
}
