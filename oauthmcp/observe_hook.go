package oauthmcp

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/directory"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// observeHook adapts Config.Observe. It returns nil for none.
func observeHook(observer Observer, logger *slog.Logger) observe.Observer {
	if observer == nil {
		return nil
	}
	survive := func(ctx context.Context) {
		if p := recover(); p != nil {
			logger.ErrorContext(ctx, "oauthmcp: Config.Observe failed", "panic", p)
		}
	}
	begin := func(ctx context.Context, op observe.Operation) (context.Context, func(OperationResult)) {
		defer survive(ctx)
		return observer(ctx, Operation{Kind: OperationKind(op.Kind), Name: op.Name, Method: op.Method, Provider: op.Provider, Reason: op.Reason})
	}
	return func(ctx context.Context, op observe.Operation) (context.Context, func(observe.Ending)) {
		observed, end := begin(ctx, op)
		if observed == nil {
			observed = ctx
		}
		return observed, func(e observe.Ending) {
			defer survive(ctx)
			if end != nil {
				end(resultOf(ctx, op, e))
			}
		}
	}
}

func resultOf(ctx context.Context, op observe.Operation, e observe.Ending) OperationResult {
	result := OperationResult{Outcome: OutcomeOK, GrantType: e.GrantType, Duration: e.Duration}
	if e.Err == nil {
		return result
	}
	failure := catalog.From(e.Err)
	if op.Kind == observe.Admin {
		failure = failureOf(e.Err)
	}
	if failure.Outcome == catalog.Pending && failure.Cause != nil { // an outage, worded so that a device polls on
		failure = catalog.From(failure.Cause)
	}
	result.Outcome, result.Cause = outcomeOf(ctx, failure), causeOf(failure)
	_, isOverQuota := errors.AsType[*OverQuotaError](e.Err)
	switch {
	case op.Kind != observe.Dependency:
		result.ErrorID, result.Reference = failure.ID, failure.Reference
	case isRefusal(op.Name, e.Err):
		result.Outcome = OutcomeRefused
	case isOverQuota && op.Name == observe.Entitlements.Name:
		result.Outcome = OutcomeOverQuota
	}
	return result
}

func outcomeOf(ctx context.Context, failure *catalog.Error) Outcome {
	switch {
	case failure.ID == catalog.OverQuota.ID:
		return OutcomeOverQuota
	case failure.Outcome == catalog.Pending:
		return OutcomePending
	case failure.Outcome == catalog.OverLimit:
		return OutcomeShed
	case failure.ID == catalog.ShuttingDown.ID,
		failure.Outcome == catalog.Outage && call.FailureLevel(ctx, failure.Cause) != slog.LevelError:
		return OutcomeCanceled
	case failure.Outcome == catalog.Outage, failure.Status >= 500:
		return OutcomeFailed
	}
	return OutcomeRefused
}

func causeOf(failure *catalog.Error) string {
	if errors.Is(failure.Cause, context.DeadlineExceeded) {
		return string(observe.Timeout)
	}
	return string(observe.CauseOf(failure.Cause))
}

// refusalsOf has the errors by which a dependency refuses, where that is not just [ErrDenied].
var refusalsOf = map[string][]error{
	observe.StoreName:             {storage.ErrNotFound, storage.ErrConflict},
	observe.ProviderName:          {ErrDenied, ErrBadCallback},
	observe.Directory.Name:        {directory.ErrNotActive},
	observe.ProviderResolver.Name: {ErrNoProvider},
	observe.ResourceResolver.Name: {ErrNoResource},
	observe.TenantResolver.Name:   {enterprise.ErrNoTenant, enterprise.ErrNoTenantClaim},
}

func isRefusal(dependency string, err error) bool {
	if sentinels, ok := refusalsOf[dependency]; ok {
		return slices.ContainsFunc(sentinels, func(no error) bool { return errors.Is(err, no) })
	}
	return errors.Is(err, ErrDenied)
}

// endpointNamer returns the function that names a request's endpoint for an observer. The names
// come from the routes, so there are few of them, whatever paths a host lets through to a handler.
func (s *Server) endpointNamer() func(path string) string {
	callbacks, names := s.urls.Path(httpapi.Callback("")), map[string]string{}
	for _, r := range s.Routes() {
		name, isEndpoint := strings.CutPrefix(r.Path, s.urls.Path("/"))
		switch {
		case r.Path == rootTokenPath, r.Path == s.oldTokenPath:
			names[r.Path] = "token"
		case isEndpoint && s.urls.IsEndpoint(r.Path):
			names[r.Path] = name
		default:
			names[r.Path] = "discovery"
		}
	}
	return func(path string) string {
		switch {
		case strings.HasPrefix(path, callbacks):
			return "callback"
		case strings.Contains(path, "/.well-known/"): // a customer's is not among the routes
			return "discovery"
		}
		return names[path]
	}
}
