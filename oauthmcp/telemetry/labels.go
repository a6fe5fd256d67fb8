package telemetry

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// nameKeys are the attributes that hold an operation's name.
var nameKeys = map[oauthmcp.OperationKind]string{
	oauthmcp.OperationDecision:   "oauthmcp.endpoint",
	oauthmcp.OperationDependency: "oauthmcp.dependency",
	oauthmcp.OperationStream:     "oauthmcp.stream",
	oauthmcp.OperationEvent:      "oauthmcp.event",
}

// labels describe one operation with one result.
type labels struct {
	spanName   string
	attributes []attribute.KeyValue
	// brief has only the name and the outcome, since a histogram has a series for each bucket.
	all, brief metric.MeasurementOption
}

// A labelCache saves building and sorting attributes for every request. It needs no bound, because
// operations and results come from small fixed sets.
type labelCache struct {
	common []attribute.KeyValue

	mu    sync.RWMutex
	known map[labelKey]*labels
}

type labelKey struct {
	op     oauthmcp.Operation
	result oauthmcp.OperationResult
}

func newLabelCache(common []attribute.KeyValue) *labelCache {
	return &labelCache{common: slices.Clone(common), known: map[labelKey]*labels{}}
}

func (c *labelCache) of(op oauthmcp.Operation, r oauthmcp.OperationResult) *labels {
	r.Duration, r.Reference = 0, ""
	key := labelKey{op, r}
	c.mu.RLock()
	l := c.known[key]
	c.mu.RUnlock()
	if l == nil {
		l = c.build(op, r)
		c.mu.Lock()
		c.known[key] = l
		c.mu.Unlock()
	}
	return l
}

func (c *labelCache) build(op oauthmcp.Operation, r oauthmcp.OperationResult) *labels {
	l := &labels{spanName: strings.TrimSpace("oauthmcp " + op.Name + " " + op.Method), attributes: slices.Clone(c.common)}
	add := func(key, value string) {
		if value != "" {
			l.attributes = append(l.attributes, attribute.String(key, value))
		}
	}
	add(cmp.Or(nameKeys[op.Kind], "oauthmcp.method"), op.Name)
	add("oauthmcp.outcome", string(r.Outcome))
	l.brief = metric.WithAttributes(l.attributes...)
	add("oauthmcp.method", op.Method)
	add("oauthmcp.provider", op.Provider)
	add("oauthmcp.reason", op.Reason)
	add("oauthmcp.grant_type", r.GrantType)
	add("error.type", r.ErrorID)
	add("oauthmcp.cause", r.Cause)
	l.all = metric.WithAttributes(l.attributes...)
	return l
}
