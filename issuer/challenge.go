package issuer

import "strings"

// bearerChallenge returns the parameters, by lowercase name, of the first
// well-formed Bearer challenge in the values of a WWW-Authenticate header.
func bearerChallenge(values []string) map[string]string {
	for _, value := range values {
		for _, c := range parseChallenges(value) {
			if c.scheme == "bearer" {
				return c.params
			}
		}
	}
	return nil
}

type challenge struct {
	scheme string
	params map[string]string
}

// parseChallenges reads one header value (RFC 9110, section 11.6.1). At a fault,
// such as a repeated parameter, it returns only the challenges that came before.
func parseChallenges(s string) []challenge {
	var list []challenge
	for {
		s = strings.TrimLeft(s, ", \t")
		if s == "" {
			return list
		}
		name, rest := cutToken(s)
		rest = trimSpace(rest)
		if name != "" && !strings.HasPrefix(rest, "=") {
			list = append(list, challenge{strings.ToLower(name), map[string]string{}})
			s = skipToken68(rest)
			continue
		}
		if len(list) == 0 {
			return nil
		}
		name = strings.ToLower(name)
		params := list[len(list)-1].params
		_, repeated := params[name]
		value, rest, ok := cutValue(trimSpace(strings.TrimPrefix(rest, "=")))
		if name == "" || repeated || !ok {
			return list[:len(list)-1]
		}
		params[name], s = value, rest
	}
}

func trimSpace(s string) string { return strings.TrimLeft(s, " \t") }

const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

func cutToken(s string) (token, rest string) {
	rest = strings.TrimLeft(s, alphanumeric+"!#$%&'*+-.^_`|~")
	return s[:len(s)-len(rest)], rest
}

// skipToken68 passes over the base64 text that some schemes have in place of parameters.
func skipToken68(s string) string {
	rest := strings.TrimLeft(s, alphanumeric+"-._~+/")
	if len(rest) == len(s) {
		return s
	}
	rest = trimSpace(strings.TrimLeft(rest, "="))
	if rest == "" || rest[0] == ',' {
		return rest
	}
	return s
}

// cutValue reads a quoted string or a bare value. A bare one may hold more than a
// token can, because some servers do not quote URLs.
func cutValue(s string) (value, rest string, ok bool) {
	if !strings.HasPrefix(s, `"`) {
		end := strings.IndexAny(s, ", \t\"")
		if end < 0 {
			end = len(s)
		}
		return s[:end], s[end:], end > 0
	}
	var b strings.Builder
	for i := 1; i < len(s); i++ {
		if s[i] == '"' {
			return b.String(), s[i+1:], true
		}
		if s[i] == '\\' && i+1 < len(s) {
			i++
		}
		b.WriteByte(s[i])
	}
	return "", "", false
}
