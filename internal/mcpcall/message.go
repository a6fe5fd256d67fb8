package mcpcall

import "github.com/gooauthmcp/go-oauthmcp/internal/strictjson"

const completeMethod = "completion/complete"

// appendMessage appends the calls of one JSON-RPC message.
func appendMessage(calls []Parsed, message strictjson.Value) ([]Parsed, error) {
	found, err := members(message, "a message", "method", "params", "result", "error", "id", "jsonrpc")
	if err != nil {
		return nil, err
	}
	methodValue, params, result, failure, id := found[0], found[1], found[2], found[3], found[4]
	if methodValue == nil {
		if id == nil && failure == nil {
			return nil, malformed("a message needs a method, or the id of the request that it answers")
		}
		return append(calls, Parsed{}), nil
	}
	// Servers differ over whether such a message is a request or a response.
	if !result.IsNull() || !failure.IsNull() {
		return nil, malformed("a message with a method cannot have a result or an error")
	}
	method, err := asName(methodValue, "method")
	if err != nil {
		return nil, err
	}

	if calls, err = appendRequest(calls, method, params); err != nil {
		return nil, paramsError{err}
	}
	return calls, nil
}

// appendRequest appends the calls of a request or a notification.
func appendRequest(calls []Parsed, method string, params strictjson.Value) (_ []Parsed, err error) {
	call := Parsed{Call: Call{Method: method}}
	switch method {
	case "tools/call":
		err = call.readNamed(Tool, params)
	case "prompts/get":
		err = call.readNamed(Prompt, params)
	case "resources/read", "resources/subscribe", "resources/unsubscribe":
		call.Kind = Resource
		call.Name, err = nameAt(params, "params", "uri")
	case completeMethod:
		err = call.readCompletion(params)
	case "subscriptions/listen":
		return appendSubscriptions(calls, method, params)
	}
	if err != nil {
		return nil, err
	}
	return append(calls, call), nil
}

// readNamed reads the params of a tool or a prompt.
func (p *Parsed) readNamed(kind Kind, params strictjson.Value) error {
	name, err := p.readParams(params, "name", "arguments")
	if err != nil {
		return err
	}
	p.Kind = kind
	p.Name, err = asName(name, "params.name")
	return err
}

// readCompletion reads the params of a completion.
func (p *Parsed) readCompletion(params strictjson.Value) error {
	ref, err := p.readParams(params, "ref", "context")
	if err != nil {
		return err
	}
	p.Kind, p.Name, err = completionRef(ref)
	return err
}

// completionRef returns the prompt or resource whose argument is being completed.
func completionRef(ref strictjson.Value) (Kind, string, error) {
	found, err := members(ref, "params.ref", "type", "name", "uri")
	if err != nil {
		return None, "", err
	}
	refType, err := asName(found[0], "params.ref.type")
	if err != nil {
		return None, "", err
	}
	switch refType {
	case "ref/prompt":
		name, err := asName(found[1], "params.ref.name")
		return Prompt, name, err
	case "ref/resource":
		uri, err := asName(found[2], "params.ref.uri")
		return Resource, uri, err
	}
	return None, "", malformed("params.ref.type must be ref/prompt or ref/resource")
}

// subscriptions are the members of a listener's filter that name things.
var subscriptions = []struct {
	key  string
	kind Kind
}{{"resourceSubscriptions", Resource}, {"taskIds", Task}}

// appendSubscriptions appends a call for each resource and task that a listener
// asks to hear about, or a single call if it asks about none.
func appendSubscriptions(calls []Parsed, method string, params strictjson.Value) ([]Parsed, error) {
	before := len(calls)
	for _, s := range subscriptions {
		names, err := subscribed(params, s.key)
		if err != nil {
			return nil, err
		}
		what := "each of " + s.key
		for item := range names.Elements() {
			name, err := asName(item, what)
			if err != nil {
				return nil, err
			}
			if len(calls) >= maxCalls {
				return nil, errTooManyCalls
			}
			calls = append(calls, Parsed{Call: Call{Method: method, Kind: s.kind, Name: name}})
		}
	}
	if len(calls) == before {
		calls = append(calls, Parsed{Call: Call{Method: method}})
	}
	return calls, nil
}

// subscribed returns the array that params.notifications has under key, or nil
// if it or any step on the way to it is left out.
func subscribed(params strictjson.Value, key string) (strictjson.Value, error) {
	if params.IsNull() {
		return nil, nil
	}
	filter, err := member(params, "params", "notifications")
	if err != nil || filter.IsNull() {
		return nil, err
	}
	names, err := member(filter, "params.notifications", key)
	if err != nil || names.IsNull() {
		return nil, err
	}
	if !names.IsArray() {
		return nil, malformed("params.notifications.%s must be an array", key)
	}
	return names, nil
}
