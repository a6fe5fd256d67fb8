package mcpcall

import "github.com/gooauthmcp/go-oauthmcp/internal/strictjson"

// members returns an object's values for keys, in that order. Errors call the
// object what.
func members(object strictjson.Value, what string, keys ...string) ([]strictjson.Value, error) {
	found, err := object.Lookup(keys...)
	if err != nil {
		return nil, malformed("%s %v", what, err)
	}
	return found, nil
}

// member is members for one key.
func member(object strictjson.Value, what, key string) (strictjson.Value, error) {
	found, err := members(object, what, key)
	if err != nil {
		return nil, err
	}
	return found[0], nil
}

// nameAt returns the name that an object has under key.
func nameAt(object strictjson.Value, what, key string) (string, error) {
	v, err := member(object, what, key)
	if err != nil {
		return "", err
	}
	return asName(v, what+"."+key)
}

// asName returns a string that is not empty and that all parsers decode alike.
func asName(v strictjson.Value, what string) (string, error) {
	name := v.Text()
	if name == "" {
		return "", malformed("%s must be a string that is not empty", what)
	}
	if !v.ValidUnicode() {
		return "", malformed("%s must be valid Unicode", what)
	}
	return name, nil
}
