package mcpcall

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
)

// checkHeaders requires Mcp-Method and Mcp-Name, on which a gateway may route,
// to match every call. Mcp-Name is not compared with a call that names
// nothing here, since extensions put names of their own in it, such as task ids.
func checkHeaders(header http.Header, calls []Parsed) error {
	method, hasMethod, err := soleValue(header, "Mcp-Method")
	if err != nil {
		return err
	}
	name, hasName, err := soleValue(header, "Mcp-Name")
	if err != nil {
		return err
	}
	name, err = decodeName(name)
	if err != nil {
		return err
	}
	for _, call := range calls {
		if hasMethod && method != call.Method {
			return fmt.Errorf("%w: Mcp-Method is not the message's method", ErrHeaderMismatch)
		}
		if hasName && call.Kind != None && call.Kind != Task && name != call.Name {
			return fmt.Errorf("%w: Mcp-Name is not the name or URI in params", ErrHeaderMismatch)
		}
	}
	return nil
}

// checkCharset refuses a body that is declared to be anything but UTF-8. A server
// that obeyed the declaration would read other names: in UTF-7, "+AGE-" is "a".
// Every parameter is looked at, since parsers differ over repeated ones.
func checkCharset(header http.Header) error {
	for _, contentType := range header.Values("Content-Type") {
		for param := range strings.FieldsFuncSeq(strings.ToLower(contentType), func(r rune) bool { return r == ';' || r == ',' }) {
			name, charset, _ := strings.Cut(param, "=")
			charset = strings.Trim(charset, "\" \t")
			if strings.Contains(name, "charset") && charset != "utf-8" && charset != "utf8" {
				return malformed("its charset must be UTF-8")
			}
		}
	}
	return nil
}

// soleValue returns a header's value, which may be repeated only with the same value.
func soleValue(header http.Header, key string) (v string, present bool, err error) {
	values := header.Values(key)
	if len(values) == 0 {
		return "", false, nil
	}
	for _, other := range values[1:] {
		if other != values[0] {
			return "", false, fmt.Errorf("%w: %s has several values", ErrHeaderMismatch, key)
		}
	}
	return values[0], true, nil
}

// decodeName undoes the =?base64?...?= form, which carries a name that a header cannot.
func decodeName(v string) (string, error) {
	encoded, hasPrefix := strings.CutPrefix(v, "=?base64?")
	encoded, hasSuffix := strings.CutSuffix(encoded, "?=")
	if !hasPrefix || !hasSuffix {
		return v, nil
	}
	name, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return "", fmt.Errorf("%w: Mcp-Name is not valid base64", ErrHeaderMismatch)
	}
	return string(name), nil
}
