package scim

import (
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

	// The rest hold the limits on reading one request.
	paths      parser
	values     decoder
	operations int
}

func parseEdit(t *resourceType, body strictjson.Value, isPatch bool) (*edit, error) {
	if !utf8.Valid(body) { // RFC 7644, section 3.8
		return nil, badRequest(invalidSyntax, "The body is not UTF-8.")
	}
	e := &edit{paths: parser{typ: t}, values: decoder{budget: maxWorkingSize}}
	if isPatch {
		return e, e.addOperations(t, body)
	}
	return e, e.replaceWith(t, body)
}

func (e *edit) replaceWith(t *resourceType, body strictjson.Value) error {
	fields, err := splitResource(t, body)
	if err != nil {
		return err
	}
	e.replacement = object{}
	defined := t.attributes()
	for _, f := range fields {
		// A provider may repeat a user's groups, which are read-only, however many they are.
		if defined.find(f.key).isReadOnly() || t == groupType && f.key == "members" {
			continue
		}
		value, err := e.values.decodeMember(f.name, f.value, maxBodyDepth-1)
		if err != nil {
			return err
		}
		e.replacement.set(f.name, value)
	}
	if t != groupType {
		return nil
	}
	return e.members.apply(opReplace, path{}, fields.get("members"))
}

// addOperations reads the body of a PATCH (RFC 7644, section 3.5.2).
func (e *edit) addOperations(t *resourceType, body strictjson.Value) error {
	fields, err := splitObject(body)
	if err != nil {
		return err
	}
	for item := range fields.get("operations").Elements() {
		if item.IsNull() {
			continue
		}
		operation, err := splitObject(item)
		if err != nil {
			return err
		}
		op, target, value := strings.ToLower(operation.get("op").Text()), operation.get("path"), operation.get("value")
		switch {
		case op != opAdd && op != opReplace && op != opRemove:
			return badRequest(invalidSyntax, "Each operation needs an op of add, replace or remove.")
		case !target.IsNull() && !target.IsString():
			return badRequest(invalidPath, "A path must be a string.")
		case op != opRemove && value == nil:
			return badRequest(invalidValue, "The operation %s needs a value.", op)
		}
		if text := target.Text(); text == "" || strings.EqualFold(text, t.urn()) {
			err = e.addPathless(t, op, value)
		} else {
			err = e.addOperation(t, op, text, value, false)
		}
		if err != nil {
			return err
		}
	}
	if e.operations == 0 {
		return badRequest(invalidSyntax, "A PATCH needs a list of Operations.")
	}
	return nil
}

func (e *edit) countOperation() error {
	e.operations++
	if e.operations > maxOperations {
		return tooLarge("A PATCH may have at most %d operations.", maxOperations)
	}
	return nil
}

// addOperation adds one operation. It is implied if it comes from an attribute in
// the value of an operation without a path.
func (e *edit) addOperation(t *resourceType, op, target string, text strictjson.Value, implied bool) error {
	if err := e.countOperation(); err != nil {
		return err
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
		return e.members.apply(op, p, text)
	case len(e.steps) == maxSteps:
		return tooLarge("A PATCH may make at most %d changes besides those to members.", maxSteps)
	}
	const enclosing = 3 // the body, Operations and the operation
	value, err := e.values.decode(text, maxBodyDepth-enclosing)
	if err != nil {
		return err
	}
	e.steps = append(e.steps, step{op, p, value})
	return nil
}

// addPathless adds an operation for each attribute in value (RFC 7644, sections
// 3.5.2.1 and 3.5.2.3).
func (e *edit) addPathless(t *resourceType, op string, value strictjson.Value) error {
	if op == opRemove { // RFC 7644, section 3.5.2.2
		return badRequest(noTarget, "The operation remove needs a path.")
	}
	if !value.IsObject() {
		return badRequest(invalidValue, "An operation without a path needs an object as its value.")
	}
	fields, err := splitResource(t, value)
	if err != nil {
		return err
	}
	if len(fields) == 0 {
		return e.countOperation()
	}
	for _, f := range fields {
		if err := e.addOperation(t, op, f.name, f.value, true); err != nil {
			return err
		}
	}
	return nil
}
