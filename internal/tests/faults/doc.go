// Package faults has only tests. For each flow they discover its calls to the store, to the host's
// callbacks and to other servers, and break each in turn. A good request must never be refused, a
// bad one must never succeed, and a retry must end as the request would have without the fault.
// docs/outages.md names the exceptions.
package faults
