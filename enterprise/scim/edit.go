package scim

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gooauthmcp/go-oauthmcp/internal/strictjson"
)

// An edit is what a POST, PUT or PATCH asks for. It can be applied more than
// once, as it must be after a version conflict.
type edit struct {
	// replacement, unless nil, takes the place of all attributes.
	replacement object
	steps       []step
	members     memberEdit
	paths       parser
}

func readBody(w http.ResponseWriter, r *http.Request) (strictjson.Value, error) {
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodySize))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLarge("The body is larger than the limit of %d MiB.", maxBodySize>>20)
	} else if err != nil {
		return nil, err
	}
	return parseObject(bytes.TrimPrefix(data, []byte("\uFEFF")))
}

func parseEdit(t *resourceType, text strictjson.Value, isPatch bool) (*edit, error) {
	if !utf8.Valid(text) { // RFC 7644, section 3.8
		return nil, badRequest(invalidSyntax, "The body is not UTF-8.")
	}
	body, err := decodeObject(text, maxBodyDepth)
	if err != nil {
		return nil, err
	}
	e := &edit{paths: parser{typ: t}}
	if isPatch {
		return e, e.addOperations(t, body)
	}
	return e, e.replaceWith(t, body)
}

func (e *edit) replaceWith(t *resourceType, body object) error {
	// A core attribute may come with its schema's URN, and means the same (RFC 7644, section 3.10).
	e.replacement, _ = body.get(t.urn()).(object)
	if e.replacement == nil {
		e.replacement = object{}
	}
	body.set(t.urn(), nil)
	prefix := strings.ToLower(t.urn()) + ":"
	for key, f := range body {
		if name, ok := strings.CutPrefix(key, prefix); ok {
			f.name = name
		}
		e.replacement.set(f.name, f.value)
	}
	if t != groupType {
		return nil
	}
	members := e.replacement.get("members")
	e.replacement.set("members", nil)
	return e.members.apply(step{op: opReplace, value: members})
}

// addOperations reads the body of a PATCH (RFC 7644, section 3.5.2).
func (e *edit) addOperations(t *resourceType, body object) error {
	operations, _ := body.get("Operations").([]any)
	if len(operations) == 0 {
		return badRequest(invalidSyntax, "A PATCH needs a list of Operations.")
	}
	if len(operations) > maxOperations {
		return tooLarge("A PATCH may have at most %d operations.", maxOperations)
	}
	for _, item := range operations {
		operation, _ := item.(object)
		op, target := strings.ToLower(operation.text("op")), operation.get("path")
		value, hasValue := operation["value"]
		switch _, isText := target.(string); {
		case op != opAdd && op != opReplace && op != opRemove:
			return badRequest(invalidSyntax, "Each operation needs an op of add, replace or remove.")
		case target != nil && !isText:
			return badRequest(invalidPath, "A path must be a string.")
		case op != opRemove && !hasValue:
			return badRequest(invalidValue, "The operation %s needs a value.", op)
		}
		if err := e.addOperation(t, op, operation.text("path"), value.value, false); err != nil {
			return err
		}
	}
	return nil
}

// addOperation adds one operation. It is implied if it comes from an attribute in
// the value of an operation without a path.
func (e *edit) addOperation(t *resourceType, op, target string, value any, implied bool) error {
	if target == "" || strings.EqualFold(target, t.urn()) {
		return e.addPathless(t, op, value)
	}
	p, err := e.paths.parsePath(target)
	switch {
	case err != nil:
		return err
	case p.defined.isReadOnly() && implied:
		return nil // Okta repeats the id when it renames a group.
	case p.defined.isReadOnly():
		return badRequest(mutability, "%s is read-only.", p.defined.Name)
	case t == groupType && p.is("members"):
		return e.members.apply(step{op, p, value})
	case len(e.steps) == maxSteps:
		return tooLarge("A PATCH may make at most %d changes besides those to members.", maxSteps)
	case len(encode(value)) > maxAttributesSize:
		return errAttributesTooLarge
	}
	e.steps = append(e.steps, step{op, p, value})
	return nil
}

// addPathless adds an operation for each attribute in value (RFC 7644, sections
// 3.5.2.1 and 3.5.2.3).
func (e *edit) addPathless(t *resourceType, op string, value any) error {
	if op == opRemove { // RFC 7644, section 3.5.2.2
		return badRequest(noTarget, "The operation remove needs a path.")
	}
	values, ok := value.(object)
	if !ok {
		return badRequest(invalidValue, "An operation without a path needs an object as its value.")
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if err := e.addOperation(t, op, values[key].name, values[key].value, true); err != nil {
			return err
		}
	}
	return nil
}
