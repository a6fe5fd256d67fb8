package oidc

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
)

// A Prompt says what a sign-in demands of the person.
type Prompt struct {
	// Fresh has them authenticate again. Otherwise MaxAge, if set, is how long ago they may have.
	Fresh  bool
	MaxAge time.Duration
	// SelectAccount has them choose an account.
	SelectAccount bool
}

// AddTo sets prompt and max_age (OpenID Connect Core, section 3.1.2.1) in the parameters of a
// request for these scopes. It keeps the values of a prompt that is there already.
func (p Prompt) AddTo(params map[string]string, scopes []string) {
	if _, set := params["prompt"]; !set && slices.Contains(scopes, OfflineAccess) {
		params["prompt"] = "consent" // without it the scope is ignored (section 11)
	}
	if p.Fresh {
		params["prompt"] = withoutRepeats("login " + params["prompt"])
		params["max_age"] = "0"
	} else if p.MaxAge > 0 {
		params["max_age"] = strconv.Itoa(int(p.MaxAge.Seconds()))
	}
	if p.SelectAccount {
		params["prompt"] = withoutRepeats(params["prompt"] + " select_account")
	}
}

func withoutRepeats(list string) string {
	return strings.Join(sliceset.Distinct(strings.Fields(list)), " ")
}
