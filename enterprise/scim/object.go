package scim

import (
	"encoding/json"
	"strings"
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

// size is near to len(encode(value)), escapes aside, and allocates nothing.
func size(value any) int {
	n := 2 // its brackets or quotes
	switch value := value.(type) {
	case object:
		for _, f := range value {
			n += len(f.name) + len(`"":`) + size(f.value)
		}
	case []any:
		for _, item := range value {
			n += size(item)
		}
	case string:
		n += len(value)
	case json.Number:
		n = len(value) + len(",")
	}
	return n
}
