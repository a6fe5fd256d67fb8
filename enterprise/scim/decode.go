package scim

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/strictjson"
)

// A decoded value can take a hundred times the memory of its text. So a body stays
// text, and only the attributes that it would store are decoded, within a budget.
//
// This cannot be strictjson.Unmarshal, because SCIM's names ignore case (RFC 7643,
// section 2.1): "Active" is "active", and having both is a repeat.

var (
	errTooDeep     = badRequest(invalidSyntax, "The body is nested more than %d levels deep.", maxBodyDepth)
	errTooManyKeys = tooLarge("An object may have at most %d names.", maxObjectKeys)
	errOverBudget  = tooLarge("A request may carry at most %d KiB of attributes, members aside, and a user or a group may take at most %d KiB.",
		maxWorkingSize>>10, maxAttributesSize>>10)
)

func repeated(key string) error {
	return badRequest(invalidSyntax, "%.100q appears twice; names ignore case.", key)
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

// A rawField is a member of an object, with its value still as text.
type rawField struct {
	key, name string // key is in lower case
	value     strictjson.Value
}

// rawFields are in order of key.
type rawFields []rawField

func compareKeys(a, b rawField) int { return strings.Compare(a.key, b.key) }

func (fields rawFields) get(key string) strictjson.Value {
	i, found := slices.BinarySearchFunc(fields, rawField{key: key}, compareKeys)
	if !found {
		return nil
	}
	return fields[i].value
}

// splitObject returns an object's members, or none for any other value.
func splitObject(v strictjson.Value) (rawFields, error) {
	n := 0
	for range v.Members() {
		n++
	}
	if n > maxObjectKeys {
		return nil, errTooManyKeys
	}
	fields := make(rawFields, 0, n)
	for quoted, value := range v.Members() {
		name := quoted.Text()
		fields = append(fields, rawField{strings.ToLower(name), name, value})
	}
	slices.SortFunc(fields, compareKeys)
	for i := 1; i < n; i++ {
		if fields[i].key == fields[i-1].key {
			return nil, repeated(fields[i].key)
		}
	}
	return fields, nil
}

// splitResource is splitObject for a user or a group. A core attribute may come
// with or inside its schema's URN, and means the same (RFC 7644, section 3.10).
func splitResource(t *resourceType, v strictjson.Value) (rawFields, error) {
	outer, err := splitObject(v)
	if err != nil {
		return nil, err
	}
	urn := strings.ToLower(t.urn())
	fields, err := splitObject(outer.get(urn))
	if err != nil {
		return nil, err
	}
	prefix := urn + ":"
	for _, f := range outer {
		if key, ok := strings.CutPrefix(f.key, prefix); ok {
			// The name keeps its case, which a path's filter may depend on.
			parts := strings.SplitN(f.name, ":", strings.Count(prefix, ":")+1)
			f.key, f.name = key, parts[len(parts)-1]
		}
		if f.key != urn {
			fields = append(fields, f)
		}
	}
	slices.SortStableFunc(fields, compareKeys)
	for i := 1; i < len(fields); i++ {
		if fields[i].key == fields[i-1].key && !bytes.Equal(fields[i].value, fields[i-1].value) {
			return nil, repeated(fields[i].key)
		}
	}
	return fields, nil
}

// A decoder builds values until their size as JSON is over its budget.
type decoder struct{ budget int }

func (d *decoder) spend(size int) error {
	d.budget -= size
	if d.budget < 0 {
		return errOverBudget
	}
	return nil
}

func (d *decoder) decode(v strictjson.Value, depth int) (any, error) {
	switch {
	case depth < 0:
		return nil, errTooDeep
	case v.IsObject():
		return d.decodeObject(v, depth)
	case v.IsArray():
		return d.decodeList(v, depth)
	case v.IsString():
		text := v.Text()
		return text, d.spend(len(text) + len(`"",`))
	case v.IsNull():
		return nil, d.spend(len("null"))
	case string(v) == "true", string(v) == "false":
		return string(v) == "true", d.spend(len(v))
	}
	return json.Number(v), d.spend(len(v) + len(","))
}

// decodeObject keeps a null member, as a field without a value, because in a PATCH
// that removes the attribute.
func (d *decoder) decodeObject(v strictjson.Value, depth int) (object, error) {
	o := object{}
	for quoted, member := range v.Members() {
		name := quoted.Text()
		key := strings.ToLower(name)
		if _, ok := o[key]; ok {
			return nil, repeated(key)
		}
		value, err := d.decodeMember(name, member, depth-1)
		if err != nil {
			return nil, err
		}
		o[key] = field{name, value}
	}
	return o, d.spend(len("{}"))
}

func (d *decoder) decodeMember(name string, v strictjson.Value, depth int) (any, error) {
	if err := d.spend(len(name) + len(`"":`)); err != nil {
		return nil, err
	}
	return d.decode(v, depth)
}

func (d *decoder) decodeList(v strictjson.Value, depth int) ([]any, error) {
	list := []any{}
	for element := range v.Elements() {
		value, err := d.decode(element, depth-1)
		if err != nil {
			return nil, err
		}
		if value != nil {
			list = append(list, value)
		}
	}
	return list, d.spend(len("[]"))
}
