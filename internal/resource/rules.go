package resource

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/mcpcall"
	"github.com/gooauthmcp/go-oauthmcp/internal/mistakes"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
)

// Rules say what each call needs, as in oauthmcp.Rules.
type Rules struct {
	Tools, Prompts, Resources, Methods map[string]Requirement
	Default                            Requirement
	CustomMethods                      []string
}

// A Requirement is what one call needs, as in oauthmcp.Requirement.
type Requirement struct {
	Public               bool
	Scopes, Entitlements []string
	Checks               []*Check
}

// And returns what it takes to meet both.
func (a Requirement) And(b Requirement) Requirement {
	return Requirement{a.Public && b.Public, sliceset.Union(a.Scopes, b.Scopes), sliceset.Union(a.Entitlements, b.Entitlements), sliceset.Union(a.Checks, b.Checks)}
}

// withChecksOf adds the checks of a more general rule, to run first, so that giving a call a rule of its
// own never takes it from them. A public call is spared those that expect a signed-in caller.
func (a Requirement) withChecksOf(general Requirement) Requirement {
	if len(general.Checks) > 0 && (general.Public || !a.Public) {
		a.Checks = sliceset.Union(general.Checks, a.Checks)
	}
	return a
}

// A RuleSet is checked [Rules].
type RuleSet struct {
	Rules
	// ReadsBody is set if what a call needs depends on its body, and HasPublic if some call
	// needs no token.
	ReadsBody, HasPublic bool
	uris                 uriRules
	// named are the scopes that some rule names.
	named []string
	// written is nil unless initialize is public.
	written *RuleSet
}

func newRuleSet(m *mistakes.List, field string, rules Rules, scopes *ScopeSet) RuleSet {
	var set RuleSet
	checked := func(field string, r Requirement) Requirement {
		scopes.checkKnown(m, field, r.Scopes)
		if r.Public && len(r.Scopes)+len(r.Entitlements) > 0 {
			m.Add(field, "is Public and also needs scopes or entitlements; choose one")
		}
		set.HasPublic = set.HasPublic || r.Public
		set.named = sliceset.Union(set.named, r.Scopes)
		set.ReadsBody = set.ReadsBody || len(r.Checks) > 0
		return Requirement{r.Public, slices.Clone(rules.scopesOf(r, scopes)), slices.Clone(r.Entitlements), r.Checks}
	}
	copyOf := func(name string, byKey map[string]Requirement) map[string]Requirement {
		byKey = maps.Clone(byKey)
		for _, key := range slices.Sorted(maps.Keys(byKey)) {
			entry := fmt.Sprintf("%s.%s[%q]", field, name, key)
			m.Check(entry, rules.checkKey(name, key))
			byKey[key] = checked(entry, byKey[key])
			set.ReadsBody = true
		}
		return byKey
	}
	set.Tools, set.Prompts = copyOf("Tools", rules.Tools), copyOf("Prompts", rules.Prompts)
	set.Resources, set.Methods = copyOf("Resources", rules.Resources), copyOf("Methods", rules.Methods)
	set.Default, set.uris = checked(field+".Default", rules.Default), newURIRules(set.Resources)
	scopes.checkObtainable(m, field+".Default", rules.Default.Scopes)
	if set.Methods["initialize"].Public {
		set.openConnectionMethods()
	}
	return set
}

// openConnectionMethods makes those public that have no rule.
func (set *RuleSet) openConnectionMethods() {
	written := *set
	set.written, set.Methods = &written, maps.Clone(set.Methods)
	stream, hasStreamRule := set.Methods[http.MethodGet]
	for _, key := range connectionMethods {
		if key == listenMethod && hasStreamRule && !stream.Public {
			continue // it is the newer form of the stream that the host has closed
		}
		set.Methods[key] = ruleOr(set.Methods, key, Requirement{Public: true})
	}
}

// AsWritten returns the rules without what a public initialize opens.
func (set *RuleSet) AsWritten() *RuleSet { return cmp.Or(set.written, set) }

// checkKey refuses a key of the named map that no call could match.
func (rules Rules) checkKey(name, key string) error {
	star := strings.Index(key, "*")
	switch {
	case key == "":
		return errors.New("would match nothing; for a rule that applies to the rest, use Default")
	case star >= 0 && (name != "Resources" || star != len(key)-1):
		return errors.New(`would match nothing; only a key of Resources can have a "*", at its end`)
	case name == "Resources" && strings.Contains(key, "{"):
		return errors.New(`is a template, which would match nothing; end the key with "*" in place of its first variable`)
	case name == "Methods" && !rules.isMethodKey(key):
		return errors.New("is not a method of MCP; correct it or, if it is your own, list it in Rules.CustomMethods")
	}
	return nil
}

// scopesOf returns the scopes that a rule needs. One that names none takes the usual ones, so
// that asking for an entitlement does not open a call to a token that may do nothing else.
func (rules Rules) scopesOf(r Requirement, scopes *ScopeSet) []string {
	switch {
	case r.Public || len(r.Scopes) > 0:
		return r.Scopes
	case len(rules.Default.Scopes) == 0 && len(r.Entitlements) > 0:
		return scopes.Defaults
	}
	return rules.Default.Scopes
}

// ForCalls returns what it takes to make all of the calls.
func (set *RuleSet) ForCalls(calls []mcpcall.Parsed) Requirement {
	need := set.ForCall(calls[0].Call)
	for _, c := range calls[1:] {
		need = need.And(set.ForCall(c.Call))
	}
	return need
}

// ForCall returns the most specific rule for one JSON-RPC message, with the others' checks.
func (set *RuleSet) ForCall(c mcpcall.Call) Requirement {
	if c.Method == "" {
		c.Method = ResponseKey
	}
	ofMethod := ruleOr(set.Methods, c.Method, set.Default)
	general := ofMethod
	// A public listener hears that lists have changed. Of one thing it hears only if it may read that.
	if c.Method == listenMethod && general.Public {
		switch c.Kind {
		case mcpcall.Resource:
			general = ruleOr(set.Methods, "resources/subscribe", ruleOr(set.Methods, "resources/read", set.Default))
		case mcpcall.Task:
			general = ruleOr(set.Methods, "tasks/get", set.Default)
		}
	}
	need := general
	switch c.Kind {
	case mcpcall.Tool:
		need = ruleOr(set.Tools, c.Name, general)
	case mcpcall.Prompt:
		need = ruleOr(set.Prompts, c.Name, general)
	case mcpcall.Resource:
		need = set.uris.need(c.Name, general)
	}
	return need.withChecksOf(general).withChecksOf(ofMethod).withChecksOf(set.Default)
}

// ForHTTPMethod returns what a request other than a POST needs. It must not take the rule of
// a JSON-RPC method that has its name.
func (set *RuleSet) ForHTTPMethod(method string) Requirement {
	switch method {
	case http.MethodGet, http.MethodHead:
		return ruleOr(set.Methods, http.MethodGet, set.Default).withChecksOf(set.Default)
	case http.MethodDelete:
		return ruleOr(set.Methods, method, set.Default).withChecksOf(set.Default)
	}
	return set.Default
}

func ruleOr(rules map[string]Requirement, key string, fallback Requirement) Requirement {
	if r, ok := rules[key]; ok {
		return r
	}
	return fallback
}
