package faults

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// An exception is a fault after which a flow does not end as it would have. It ends in exactly
// this answer, and starting over works.
type exception struct {
	name    string
	applies func(fault) bool
	answer  string
}

// after reports whether the named call took effect before the request failed.
func (f fault) after(call string) bool {
	index := slices.Index(f.calls, call)
	return index >= 0 && (f.index > index || f.index == index && f.lands)
}

// unconfirmed matches a write that lands, when reading it back fails too.
func unconfirmed(call string) func(fault) bool {
	return func(f fault) bool { return f.call() == call && f.lands && f.lasts }
}

const providerToken = "https://acme.example/token"

// lostAtProvider matches the loss of a reply from the provider's token endpoint.
func lostAtProvider(f fault) bool { return f.call() == providerToken && f.lands }

var (
	unconfirmedRedemption = exception{"Unconfirmed redemption", unconfirmed("ConsumeCode"), "code_replayed"}
	unconfirmedIDJAG      = exception{"Unconfirmed public ID-JAG", unconfirmed("SetMark"), "assertion_replayed"}

	spentClientAssertion = exception{"Spent client assertion", func(f fault) bool {
		return f.after("SetMark") && !flow{}.maySurvive(f)
	}, "client_authentication_failed"}

	lostProviderCode = exception{"Lost provider code", lostAtProvider, "bad_callback"}

	documentAfterCallback = exception{"Document lost during sign-in", func(f fault) bool {
		return strings.HasSuffix(f.call(), "/client.json")
	}, "revalidation_failed"}

	lostProviderRefresh = exception{"Lost provider refresh", lostAtProvider, "ErrDenied"}

	repeatedDeletion = exception{"Repeated SCIM deletion", func(f fault) bool { return f.call() == "DeleteEntry" && f.lands }, "404"}

	repeatedCreation = exception{"Repeated SCIM creation", func(f fault) bool { return f.after("PutEntry") && !flow{}.maySurvive(f) }, "409"}

	repeatedTheft = exception{"Repeated theft", func(f fault) bool { return f.call() == "DeleteGrant" && f.lands }, ""}
)

// endingIn returns the exception with the answer that it has in one flow.
func (e exception) endingIn(answer string) exception {
	e.answer = answer
	return e
}

func (e exception) checkDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/outages.md")
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(manual), "| "+e.name+" |") {
		t.Errorf("docs/outages.md has no row for %q", e.name)
	}
}
