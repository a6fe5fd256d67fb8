package audit

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
)

// A Log is where one issuer's events go.
type Log struct {
	Logger *slog.Logger
	// Hook, if set, is the host's. It gets Timeout for each event, and cannot change an outcome.
	Hook    func(context.Context, Event)
	Timeout time.Duration
	// Observer is nil unless Config.Observe is set.
	Observer observe.Observer

	// backlog counts the events of batches that have yet to reach the hook.
	backlog atomic.Int64
	repeats repeats
}

// Record reports any decision but a refusal.
func (l *Log) Record(ctx context.Context, e Event, t Type, reason string) {
	e.Type, e.Reason = t, reason
	l.write(ctx, slog.LevelInfo, string(t), &e, "reason", reason)
	l.Observer.Report(ctx, e.operation(), nil)
	l.notify(ctx, e)
}

// operation has the words of an event that come from a fixed set. A sign-in's provider may be a tenant's own.
func (e *Event) operation() observe.Operation {
	op := observe.Operation{Kind: observe.Event, Name: string(e.Type), Reason: e.Reason}
	if e.Type == Linked || e.Type == Unlinked {
		op.Provider = e.Provider
	}
	return op
}

// Backlog returns how many events of batches have yet to reach the hook.
func (l *Log) Backlog() int64 { return l.backlog.Load() }

// Failure reports a refusal or an outage. Its line says which client, which rule and which
// setting. Only a refusal of someone who can be named reaches the hook. A failure that has been
// answered already must be the one from [catalog.Referenced].
func (l *Log) Failure(ctx context.Context, e Event, err error) { _ = l.Answer(ctx, e, err) }

// Answer is [Log.Failure] for a failure that has yet to be answered. It returns the one to answer
// with, whose reference is in a line of at least the level INFO, unless it is [catalog.Pending].
func (l *Log) Answer(ctx context.Context, e Event, err error) *catalog.Error {
	failure, isRepeat := catalog.From(err), false
	if failure.Reference == "" {
		failure = catalog.Referenced(failure)
		if key, period := repeatKeyOf(&e, failure); period > 0 {
			first := l.repeats.first(key, period, failure.Reference)
			isRepeat, failure.Reference = first != failure.Reference, first
		}
	}
	e.Detail, e.Reference = failure.Detail, failure.Reference
	if l.Observer != nil && observe.Within(ctx) == "" { // otherwise the operation reports how it ended
		l.Observer.Report(ctx, observe.Operation{Kind: observe.Decision, Name: "other"}, failure)
	}
	level, message := slog.LevelInfo, "refused"
	switch {
	case isRepeat:
		level = slog.LevelDebug
	case failure.Outcome == catalog.Pending:
		level, message = slog.LevelDebug, "pending"
	case failure.Outcome == catalog.Outage:
		level, message = call.FailureLevel(ctx, failure.Cause), "failed"
	case failure.Status >= 500:
		level, message = slog.LevelError, "failed"
	}
	if l.Logger.Enabled(ctx, level) {
		cause := ""
		if failure.Cause != nil {
			cause = failure.Cause.Error()
		}
		l.write(ctx, level, message, &e, "rule", failure.ID, "detail", failure.Detail, "cause", cause, "setting", failure.Setting)
	}
	if !failure.Retryable() && !failure.Routine && !isRepeat && !e.isAnonymous() {
		e.Type, e.Reason = Refused, failure.ID
		l.notify(ctx, e)
	}
	return failure
}

func (e *Event) isAnonymous() bool {
	return e.ClientID == "" && e.Subject == "" && e.Tenant == "" && e.GrantID == ""
}

// Warn logs a problem that a request has worked around.
func (l *Log) Warn(ctx context.Context, e Event, message string, cause error) {
	l.write(ctx, slog.LevelWarn, message, &e, "cause", cause.Error())
}

// Error logs a failure that no response reports.
func (l *Log) Error(ctx context.Context, e Event, message string, cause error) {
	l.write(ctx, slog.LevelError, message, &e, "cause", cause.Error())
}

// write logs a line about e with more pairs of name and value, and leaves out the empty.
func (l *Log) write(ctx context.Context, level slog.Level, message string, e *Event, more ...string) {
	if !l.Logger.Enabled(ctx, level) {
		return
	}
	email := ""
	if e.Subject == "" {
		email = e.Email // an address is logged only where nothing else names the person
	}
	pairs := append([]string{
		"client", e.ClientID, "subject", e.Subject, "tenant", e.Tenant, "workspace", e.Workspace, "email", email, "directory_id", e.DirectoryID,
		"actor", e.Actor, "grant", e.GrantID, "grant_type", e.GrantType, "provider", e.Provider, "reference", e.Reference,
	}, more...)
	attrs := make([]slog.Attr, 0, len(pairs)/2)
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			attrs = append(attrs, slog.String(pair[0], pair[1]))
		}
	}
	l.Logger.LogAttrs(ctx, level, "oauthmcp: "+message, attrs...)
}

// notify calls the hook, even if the requester has hung up.
func (l *Log) notify(ctx context.Context, e Event) {
	if l.Hook == nil {
		return
	}
	own := e
	own.Scopes = slices.Clone(e.Scopes)
	err := call.Tell(context.WithoutCancel(ctx), observe.Audit, l.Timeout, func(ctx context.Context) error {
		l.Hook(ctx, own)
		return nil
	})
	if err != nil {
		l.write(ctx, slog.LevelError, "Config.Audit failed", &e, "event", string(e.Type), "cause", err.Error())
	}
}
