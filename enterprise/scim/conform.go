package scim

import "strings"

// conform prepares o for storage. It drops nulls, passwords and read-only
// attributes (RFC 7644, sections 3.3 and 3.5.1), checks the types of the defined
// ones (RFC 7643, section 2.3), and leaves the rest as sent.
func conform(o object, defined attributes, prefix string) error {
	for key, f := range o {
		a := defined.find(key)
		if f.value == nil || a.isReadOnly() || key[strings.LastIndexAny(key, ":.")+1:] == "password" {
			delete(o, key)
			continue
		}
		if a.Name != "" {
			f.name = a.Name
		}
		var err error
		f.value, err = conformValue(f.value, a, prefix+f.name)
		if err != nil {
			return err
		}
		o[key] = f
	}
	return nil
}

func conformValue(value any, a attribute, name string) (any, error) {
	list, isList := value.([]any)
	switch {
	case a.MultiValued, isList && a.Type == "":
		list, a.MultiValued = asList(value), false
		for i := range list {
			var err error
			list[i], err = conformValue(list[i], a, name)
			if err != nil {
				return nil, err
			}
		}
		return list, nil
	case len(list) == 1:
		// Entra wraps a manager in a list.
		value = list[0]
	}

	switch a.Type {
	case "":
		if o, ok := value.(object); ok {
			return o, conform(o, nil, name+".")
		}
		return value, nil
	case "boolean":
		if b, ok := asBool(value); ok {
			return b, nil
		}
		return nil, badRequest(invalidValue, "%s must be true or false.", name)
	case "complex":
		if s, ok := value.(string); ok && a.SubAttributes.find("value").Name != "" {
			// Entra also sends a manager as a bare id.
			value = object{"value": {"value", s}}
		}
		if o, ok := value.(object); ok {
			return o, conform(o, a.SubAttributes, name+".")
		}
		return nil, badRequest(invalidValue, "%s must be an object.", name)
	}
	if _, ok := value.(string); !ok {
		return nil, badRequest(invalidValue, "%s must be a string.", name)
	}
	return value, nil
}

// asBool also reads Entra's "True" and "False".
func asBool(value any) (b, ok bool) {
	if s, isString := value.(string); isString {
		return strings.EqualFold(s, "true"), strings.EqualFold(s, "true") || strings.EqualFold(s, "false")
	}
	b, ok = value.(bool)
	return b, ok
}
