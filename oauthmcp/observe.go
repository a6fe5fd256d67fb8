package oauthmcp

import (
	"context"
	"time"
)

// An Observer is told of each operation as it begins. The operation runs with the context that it
// returns, which must be ctx or come from it, and then calls end once. Package telemetry has one
// for OpenTelemetry.
//
// It runs on the request's goroutine, so it must not block. It cannot change an outcome, and a
// panic in it is only logged.
type Observer func(ctx context.Context, op Operation) (_ context.Context, end func(OperationResult))

// An Operation is something that the server does. Its values come from a small fixed set and say
// nothing about the caller, so each field can be a metric's label.
type Operation struct {
	Kind OperationKind
	// Name says which one of its kind it is.
	Name string
	// Method is that of a store or a provider, such as "GetGrant". It is "API" for a request
	// of an [Server.UpstreamClient].
	Method string
	// Provider is the ID of the one of Config.Providers or Config.LinkProviders that is called, or
	// that of an event's link.
	Provider string
	// Reason is an event's, as in [Event].
	Reason string
}

// An OperationKind is a sort of operation. More may be added.
type OperationKind string

// The kinds of operation.
const (
	// OperationDecision is the answer to a request. Its Name is an endpoint, such as "token";
	// "guard"; "stream" when a running request is checked again; or "exchange" for [Server.ExchangeToken].
	OperationDecision OperationKind = "decision"
	// OperationDependency is a call to the "store", to a hook such as "entitlements", or to another
	// server.
	OperationDependency OperationKind = "dependency"
	// OperationStream lasts while a request runs behind the guard. It is a "listener" if it only
	// waits for the server's messages, and else a "call". The context that is returned is not used.
	OperationStream OperationKind = "stream"
	// OperationEvent takes no time. Its Name is an [EventType] other than [EventRefused].
	OperationEvent OperationKind = "event"
	// OperationAdmin is the host's call to a method of [Server], such as "RevokeGrants".
	OperationAdmin OperationKind = "admin"
)

// An OperationResult is how an [Operation] ended. Its fields can be labels too, except for Reference
// and Duration.
type OperationResult struct {
	Outcome Outcome
	// ErrorID is as in [Error.ID]. It is empty after a success, and for a dependency.
	ErrorID string
	// Cause, if known, tells apart failures that share an ID. A token was "expired", "revoked",
	// for an "other_resource", under an "unknown_key", or "malformed". An outage was a "timeout", a
	// "panic", a "missing_key" that other replicas have, or a "wrong_clock". More may be added.
	Cause string
	// GrantType is set where a token or a device code is asked for, if the server offers the one that was asked for.
	GrantType string
	// Reference is that of a failure's answer and log line, and is nearly always new.
	Reference string
	Duration  time.Duration
}

// An Outcome is what came of an [Operation]. More may be added.
type Outcome string

// The outcomes.
const (
	OutcomeOK Outcome = "ok"
	// OutcomeRefused is a refusal. From a store it is a record that is missing or has changed.
	OutcomeRefused Outcome = "refused"
	// OutcomeFailed is an outage, or a mistake in how the server is set up.
	OutcomeFailed Outcome = "failed"
	// OutcomeShed means that one of the server's own limits turned the request away for now.
	OutcomeShed Outcome = "shed"
	// OutcomeOverQuota follows an [OverQuotaError], or a 429 from a provider's API.
	OutcomeOverQuota Outcome = "over_quota"
	// OutcomePending is a device's poll before the person has answered.
	OutcomePending Outcome = "pending"
	// OutcomeCanceled means that the caller hung up first, or that [Server.Drain] ended a stream.
	OutcomeCanceled Outcome = "canceled"
)
