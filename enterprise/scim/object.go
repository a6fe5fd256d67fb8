package scim

import (
	"encoding/json"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/strictjson"
)

// An object is a JSON object whose names ignore case, as SCIM's do. Since a
// provider may send any attribute, a value is an object, a []any, a string, a
// bool or a json.Number. Null means unassigned (RFC 7643, section 2.5), so it is
// never stored.
type object map[string]field

// A field is a value, and its name as it is spelled in an answer.
type field struct {
	name  string
	value any
}

func (o object) get(name string) any { return o[strings.ToLower(name)].value }

func (o object) text(name string) string {
	s, _ := o.get(name).(string)
	return s
}

// set assigns the attribute, or removes it if value is nil.
func (o object) set(name string, value any) {
	if value == nil {
		delete(o, strings.ToLower(name))
	} else {
		o[strings.ToLower(name)] = field{name, value}
	}
}

// within runs f on the complex attribute called name. It creates the attribute
// if need be, and removes it if f leaves it empty.
func (o object) within(name string, f func(object)) {
	child, ok := o.get(name).(object)
	if !ok {
		child = object{}
	}
	f(child)
	if len(child) > 0 {
		o.set(name, child)
	} else if ok {
		o.set(name, nil)
	}
}

// asList treats a single value as a list of one, and nil as an empty one.
func asList(value any) []any {
	switch value := value.(type) {
	case nil:
		return nil
	case []any:
		return value
	}
	return []any{value}
}

// MarshalJSON writes the names in order, so equal objects give equal bytes.
func (o object) MarshalJSON() ([]byte, error) { return json.Marshal(plain(o)) }

// encode cannot fail, since every value was decoded from JSON.
func encode(value any) []byte {
	data, _ := json.Marshal(plain(value))
	return data
}

// plain returns a deep copy of value in the types that encoding/json uses.
func plain(value any) any {
	switch value := value.(type) {
	case object:
		m := make(map[string]any, len(value))
		for _, f := range value {
			m[f.name] = plain(f.value)
		}
		return m
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = plain(item)
		}
		return list
	}
	return value
}

func clone(value any) any {
	switch value := value.(type) {
	case object:
		o := make(object, len(value))
		for key, f := range value {
			o[key] = field{f.name, clone(f.value)}
		}
		return o
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = clone(item)
		}
		return list
	}
	return value
}

func parseObject(data []byte) (strictjson.Value, error) {
	parsed, err := strictjson.Parse(data)
	if err != nil {
		return nil, badRequest(invalidSyntax, "The body must be one JSON object, but is not JSON: %v.", err)
	}
	if !parsed.IsObject() {
		return nil, badRequest(invalidSyntax, "The body must be one JSON object.")
	}
	return parsed, nil
}

// decodeObject reads a request's body, or the attributes of a stored resource.
func decodeObject(data []byte, maxDepth int) (object, error) {
	parsed, err := parseObject(data)
	if err != nil {
		return nil, err
	}
	value, err := decodeValue(parsed, maxDepth)
	o, _ := value.(object)
	return o, err
}

// decodeValue cannot be strictjson.Unmarshal, because SCIM's names ignore case
// (RFC 7643, section 2.1): "Active" is "active", and having both is a repeat. It
// keeps a null member, as a field without a value, because in a PATCH that
// removes the attribute.
func decodeValue(v strictjson.Value, depth int) (any, error) {
	switch {
	case depth < 0:
		return nil, badRequest(invalidSyntax, "The body is nested more than %d levels deep.", maxBodyDepth)
	case v.IsObject():
		o := object{}
		for quoted, member := range v.Members() {
			name := quoted.Text()
			key := strings.ToLower(name)
			if _, ok := o[key]; ok {
				return nil, badRequest(invalidSyntax, "%.100q appears twice; names ignore case.", key)
			}
			value, err := decodeValue(member, depth-1)
			if err != nil {
				return nil, err
			}
			o[key] = field{name, value}
		}
		return o, nil
	case v.IsArray():
		list := []any{}
		for element := range v.Elements() {
			value, err := decodeValue(element, depth-1)
			if err != nil {
				return nil, err
			}
			if value != nil {
				list = append(list, value)
			}
		}
		return list, nil
	case v.IsString():
		return v.Text(), nil
	case v.IsNull():
		return nil, nil
	case string(v) == "true", string(v) == "false":
		return string(v) == "true", nil
	}
	return json.Number(v), nil
}
