// Package faults has only tests. For each flow they discover its calls to the store, to the host's
// callbacks and to other servers, and break each in turn. A good request must never be refused, a
// bad one must never succeed, and a retry must end as the request would have without the fault.
// docs/outages.md names the exceptions.
//
// The guard takes a shortcut when its store is a *memory.Store with no wrapper. So a second replica
// uses the memory store directly: the guard's flows run there too, and every other flow's tokens are
// checked on both replicas.
package faults
