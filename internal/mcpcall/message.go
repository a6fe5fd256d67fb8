package mcpcall

import "github.com/gooauthmcp/go-oauthmcp/internal/strictjson"

// appendMessage appends the calls of one JSON-RPC message.
func appendMessage(calls []Call, message strictjson.Value) ([]Call, error) {
	found, err := members(message, "a message", "method", "params", "result", "error", "id", "jsonrpc")
	if err != nil {
		return nil, err
	}
	methodValue, params, result, failure, id := found[0], found[1], found[2], found[3], found[4]
	if methodValue == nil {
		if id == nil && failure == nil {
			return nil, malformed("a message needs a method, or the id of the request that it answers")
		}
		return append(calls, Call{}), nil
	}
	// Servers differ over whether such a message is a request or a response.
	if !result.IsNull() || !failure.IsNull() {
		return nil, malformed("a message with a method cannot have a result or an error")
	}
	method, err := asName(methodValue, "method")
	if err != nil {
		return nil, err
	}

	call := Call{Method: method}
	switch method {
	case "tools/call":
		call.Kind = Tool
		call.Name, err = nameAt(params, "params", "name")
	case "prompts/get":
		call.Kind = Prompt
		call.Name, err = nameAt(params, "params", "name")
	case "resources/read", "resources/subscribe", "resources/unsubscribe":
		call.Kind = Resource
		call.Name, err = nameAt(params, "params", "uri")
	case "completion/complete":
		call.Kind, call.Name, err = completionRef(params)
	case "subscriptions/listen":
		return appendSubscriptions(calls, method, params)
	}
	if err != nil {
		return nil, err
	}
	return append(calls, call), nil
}

// completionRef returns the prompt or resource whose argument is being completed.
func completionRef(params strictjson.Value) (Kind, string, error) {
	ref, err := member(params, "params", "ref")
	if err != nil {
		return None, "", err
	}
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

// appendSubscriptions appends a call for each resource that a listener asks
// to hear about, or a single call if it asks about none.
func appendSubscriptions(calls []Call, method string, params strictjson.Value) ([]Call, error) {
	uris, err := subscribedURIs(params)
	if err != nil {
		return nil, err
	}
	before := len(calls)
	for item := range uris.Elements() {
		uri, err := asName(item, "each of resourceSubscriptions")
		if err != nil {
			return nil, err
		}
		if len(calls) >= maxCalls {
			return nil, errTooManyCalls
		}
		calls = append(calls, Call{Method: method, Kind: Resource, Name: uri})
	}
	if len(calls) == before {
		calls = append(calls, Call{Method: method})
	}
	return calls, nil
}

// subscribedURIs returns the array params.notifications.resourceSubscriptions,
// or nil if it or any step on the way to it is left out.
func subscribedURIs(params strictjson.Value) (strictjson.Value, error) {
	if params.IsNull() {
		return nil, nil
	}
	filter, err := member(params, "params", "notifications")
	if err != nil || filter.IsNull() {
		return nil, err
	}
	uris, err := member(filter, "params.notifications", "resourceSubscriptions")
	if err != nil || uris.IsNull() {
		return nil, err
	}
	if !uris.IsArray() {
		return nil, malformed("params.notifications.resourceSubscriptions must be an array")
	}
	return uris, nil
}
