// Package simulation has only tests. They run seeded, random histories against three replicas
// that share a store, and hold every answer to a model.
//
// An odd seed makes a token history: the host's own users redeem, refresh and revoke while the keys
// rotate. Some approve a device, and some have a client with DPoP. An even seed makes a tenant
// history, with providers, ID-JAGs, SCIM and open streams. The model holds two properties. Once a
// revocation is acknowledged, no credential from before it works past the documented delay; and
// nobody else is signed out.
//
// Machines work in the token histories too: they present JWTs, introspect, and exchange tokens.
//
// Each request stops at every store call and callback until a scheduler lets it go on, so requests
// interleave as they would on a busy server, and a seed always gives the same history.
//
// Some MCP requests go to a fourth replica, which uses the memory store with no wrapper, so that its
// guard takes the shortcut for that store. Those stop only at callbacks.
//
//	go test ./internal/tests/simulation -run TestHistories -histories 100000 -timeout 1h
//	go test ./internal/tests/simulation -run TestHistories -seed 1234 -histories 1 -v
//
// The combined histories, in combined_*_test.go, have every feature on at once: customers' resources,
// workspaces and providers, outside and old tokens, links, OpenID, DPoP, devices, exchange, workloads,
// ID-JAGs, SCIM and open streams. They have a model of their own. Most of their requests go to two
// replicas one at a time, and some meet an outage of the store. In a race, the same scheduler
// interleaves a revocation or an offboarding with a redemption, a device's poll, a refresh, a move in,
// an exchange, an ID-JAG or a link's fetch.
//
//	go test ./internal/tests/simulation -run TestCombinedHistories -combined 1000
//	go test ./internal/tests/simulation -run TestCombinedHistories -combined-seed 1234 -combined 1 -v
package simulation
