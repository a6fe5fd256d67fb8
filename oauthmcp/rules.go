package oauthmcp

import (
	"context"

	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
)

// Rules say what each call to a resource needs. The most specific rule decides: that of the tool,
// prompt or resource that a message names, else that of its method, else Default. The exception is
// [Requirement.Check]: those of the less specific rules run too. The guard reads the body only if one
// of the maps has a rule, or Default a Check.
type Rules struct {
	// Tools and Prompts are by name.
	Tools, Prompts map[string]Requirement
	// Resources are by URI. A key that ends in "*" matches every URI that begins with
	// the rest, and the longest match wins.
	Resources map[string]Requirement
	// Methods are by JSON-RPC method, such as "tools/list". The keys "GET" and "DELETE"
	// stand for those HTTP requests, and "response" for a client's reply to the server.
	// If "initialize" is public, so is what keeps a connection up or closes it, unless it has a
	// rule: "ping", "subscriptions/listen", "DELETE", and the notifications "initialized",
	// "cancelled" and "roots/list_changed".
	Methods map[string]Requirement
	Default Requirement
	// CustomMethods are the keys of Methods that MCP does not define. [New] takes any other
	// such key for a typing mistake.
	CustomMethods []string
}

// A Requirement is what a call needs. One that names no scope, and is not public, needs
// the scopes of Rules.Default. If that has none, a requirement with an entitlement needs the
// resource's default scopes, and the zero value needs any signed-in caller.
type Requirement struct {
	// Public needs nothing, not even a token.
	Public bool
	// Scopes and Entitlements are all needed.
	Scopes, Entitlements []string
	// Check, if set, decides on each call that has the Scopes and Entitlements, and is never cached. It
	// returns nil to allow the call, [ErrDenied] or a [*DeniedError] to refuse it, and an
	// [*OverQuotaError] for a 429. Any other error is an outage.
	//
	// It also covers the calls that have a more specific rule, and runs before that rule's own Check.
	// But it covers a Public rule's calls only if its own rule is Public too.
	Check func(context.Context, Call) error `json:"-"`
}

func (r Requirement) config() resource.Requirement {
	return resource.Requirement{Public: r.Public, Scopes: r.Scopes, Entitlements: r.Entitlements, Checks: checkHook(r.Check)}
}

func (r Rules) isZero() bool {
	return len(r.Tools)+len(r.Prompts)+len(r.Resources)+len(r.Methods)+len(r.Default.Scopes)+len(r.Default.Entitlements) == 0 &&
		!r.Default.Public && r.Default.Check == nil
}

func (r Rules) config() resource.Rules {
	convert := func(rules map[string]Requirement) map[string]resource.Requirement {
		converted := make(map[string]resource.Requirement, len(rules))
		for key, need := range rules {
			converted[key] = need.config()
		}
		return converted
	}
	return resource.Rules{
		Tools: convert(r.Tools), Prompts: convert(r.Prompts), Resources: convert(r.Resources), Methods: convert(r.Methods),
		Default: r.Default.config(), CustomMethods: r.CustomMethods,
	}
}
