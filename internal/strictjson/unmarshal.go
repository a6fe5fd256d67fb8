package strictjson

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// maxDepth bounds the nesting of what Unmarshal decodes. Each level scans its
// own text again, so this also keeps the time linear in the input.
const maxDepth = 64

var errTooDeep = fmt.Errorf("the JSON is nested more than %d levels deep", maxDepth)

// ErrDuplicate is the error for an object that repeats a name.
var ErrDuplicate = errors.New("an object has the same member twice")

// Unmarshal is json.Unmarshal with these differences:
//
//   - A member fills only the field whose json tag is exactly its name. Any other
//     spelling is an unknown member, which is ignored. Tag options have no effect.
//   - An object that repeats a name, even an unknown one, is [ErrDuplicate].
//   - Values are decoded at most 64 levels deep.
//
// It does not look inside an unknown member, a [Value] or a json.RawMessage. The
// keys of a map must be strings, and a struct must not embed a pointer.
func Unmarshal[T any](data []byte, into *T) error {
	v, err := Parse(data)
	if err != nil {
		return err
	}
	return decode(v, reflect.ValueOf(into).Elem(), 0)
}

// decode walks the objects and arrays of v, and leaves the rest to encoding/json.
func decode(v Value, dst reflect.Value, depth int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	target := dst.Addr().Interface()
	switch target.(type) {
	case json.Unmarshaler, encoding.TextUnmarshaler:
		return json.Unmarshal(v, target)
	}
	switch kind := dst.Kind(); {
	case kind == reflect.Pointer && !v.IsNull():
		dst.Set(reflect.New(dst.Type().Elem()))
		return decode(v, dst.Elem(), depth)
	case kind == reflect.Interface && v.IsObject():
		return decodeAs[map[string]any](v, dst, depth)
	case kind == reflect.Interface && v.IsArray():
		return decodeAs[[]any](v, dst, depth)
	case kind == reflect.Struct && v.IsObject():
		return decodeStruct(v, dst, depth)
	case kind == reflect.Map && v.IsObject():
		return decodeMap(v, dst, depth)
	case kind == reflect.Slice && v.IsArray():
		return decodeSlice(v, dst, depth)
	}
	return json.Unmarshal(v, target)
}

func decodeAs[T any](v Value, dst reflect.Value, depth int) error {
	value := reflect.ValueOf(new(T)).Elem()
	err := decode(v, value, depth)
	dst.Set(value)
	return err
}

func decodeStruct(v Value, dst reflect.Value, depth int) error {
	fields := Fields(dst, "json")
	seen := make(map[string]bool)
	for quoted, member := range v.Members() {
		name := quoted.Text()
		if seen[name] {
			return ErrDuplicate
		}
		seen[name] = true
		if field, ok := fields[name]; ok {
			if err := decode(member, field, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// Fields returns the exported fields of a struct, those of embedded structs
// included, by the names in their tags with that key.
func Fields(structure reflect.Value, tagKey string) map[string]reflect.Value {
	fields := make(map[string]reflect.Value)
	for _, f := range reflect.VisibleFields(structure.Type()) {
		name, _, _ := strings.Cut(f.Tag.Get(tagKey), ",")
		if f.IsExported() && name != "" && name != "-" {
			fields[name] = structure.FieldByIndex(f.Index)
		}
	}
	return fields
}

func decodeMap(v Value, dst reflect.Value, depth int) error {
	dst.Set(reflect.MakeMap(dst.Type()))
	for name, member := range v.Members() {
		key := reflect.ValueOf(name.Text()).Convert(dst.Type().Key())
		if dst.MapIndex(key).IsValid() {
			return ErrDuplicate
		}
		value := reflect.New(dst.Type().Elem()).Elem()
		if err := decode(member, value, depth+1); err != nil {
			return err
		}
		dst.SetMapIndex(key, value)
	}
	return nil
}

func decodeSlice(v Value, dst reflect.Value, depth int) error {
	dst.Set(reflect.MakeSlice(dst.Type(), 0, 0))
	for element := range v.Elements() {
		i := dst.Len()
		dst.Grow(1)
		dst.SetLen(i + 1)
		if err := decode(element, dst.Index(i), depth+1); err != nil {
			return err
		}
	}
	return nil
}
