package revocation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/managed"
)

// Order ends the access of the people whom an identity provider has named. Proofs of identity
// from before now, or from before the order was issued, can make no new grants.
func (r *Revoker) Order(ctx context.Context, order managed.Order, reason string) error {
	done, err := r.wasCarriedOut(ctx, order)
	if done || err != nil {
		return err
	}
	op := r.begin(reason)
	defer op.events.Deliver(ctx)
	people := order.People
	for _, p := range order.People {
		holders, err := op.sessionHolders(ctx, p)
		if err != nil {
			return err
		}
		people = slices.Concat(people, holders)
	}
	op.recordRequests(ctx, people...)
	if _, err := op.endPeople(ctx, order.Names, order.IssuedAt, people...); err != nil {
		return err
	}
	r.noteCarriedOut(ctx, order)
	return nil
}

// Person is [Revoker.Order] for the host. A tenant or an issuer that is not listed is a mistake,
// unless the person has grants from when it was. Tenants may be nil.
func (r *Revoker) Person(ctx context.Context, tenants *managed.Authority, who enterprise.Revocation, reason string) error {
	op := r.begin(reason)
	defer op.events.Deliver(ctx)
	person := grant.Person{Tenant: who.Tenant, Issuer: who.Issuer, Subject: who.Subject, Email: who.Email, DirectoryID: who.DirectoryID}
	op.recordRequests(ctx, person)

	names, tenantErr := tenants.Names(ctx, who)
	found, err := op.endPeople(ctx, names, time.Time{}, person)
	if found && errors.Is(tenantErr, managed.ErrNotListed) {
		return err
	}
	return cmp.Or(err, tenantErr)
}

// sessionHolders returns who has made grants in the session that p names, if it names one.
func (op operation) sessionHolders(ctx context.Context, p grant.Person) (holders []grant.Person, err error) {
	if p.SessionID == "" {
		return nil, nil
	}
	seen := map[string]bool{}
	for page, err := range op.grants.Filed(ctx, grant.BySession(p.Tenant, p.Issuer, p.SessionID)) {
		if err != nil {
			return nil, err
		}
		for _, g := range page {
			if sub := g.Person.Subject; sub != "" && !seen[sub] {
				seen[sub] = true
				holders = append(holders, grant.Person{Tenant: p.Tenant, Issuer: p.Issuer, Subject: sub})
			}
		}
	}
	return holders, nil
}

func (op operation) recordRequests(ctx context.Context, people ...grant.Person) {
	for _, p := range people {
		if p.SessionID != "" {
			continue // its event would have only a tenant, and so read as the whole tenant's
		}
		var event audit.Event
		event.SetPerson(p)
		op.events.Record(ctx, event, audit.RevocationRequested, op.reason)
	}
}

// endPeople reports whether they had any grant. While the directory is down it ends those that
// it can find without it, and returns the error.
func (op operation) endPeople(ctx context.Context, names managed.Names, floor time.Time, people ...grant.Person) (found bool, err error) {
	var indexes []grant.Index
	var directoryErr error
	for _, p := range people {
		more, err := names.Indexes(ctx, p)
		indexes, directoryErr = append(indexes, more...), cmp.Or(directoryErr, err)
	}
	pages, err := op.raiseCutoffs(ctx, names, floor, indexes)
	if err != nil {
		return false, err
	}
	for _, p := range people {
		if err := op.endPersonMovedIn(ctx, p, indexes); err != nil {
			return false, err
		}
	}
	if err := op.endHostLinks(ctx, pages); err != nil {
		return true, err
	}
	// A grant that led to others is deleted after them, so that a retry finds them again.
	for _, page := range slices.Backward(pages) {
		if err := op.delete(ctx, page); err != nil {
			return true, err
		}
	}
	return len(pages) > 0, directoryErr
}

// raiseCutoffs raises the cutoff of each index, and returns their grants, once each, in the order of
// finding them. Not every grant of a person has all of their names, so each one that is found
// leads on to the indexes of its identity.
func (op operation) raiseCutoffs(ctx context.Context, names managed.Names, floor time.Time, queue []grant.Index) (pages [][]*grant.Grant, err error) {
	raised, seen := map[grant.Index]bool{}, map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		index := queue[0]
		if raised[index] {
			continue
		}
		raised[index] = true
		if err := op.grants.RaiseCutoff(ctx, index, floor); err != nil {
			return nil, err
		}
		for page, err := range op.grants.Filed(ctx, index) {
			if err != nil {
				return nil, err
			}
			page = slices.DeleteFunc(page, func(g *grant.Grant) bool { return seen[g.ID] })
			for _, g := range page {
				seen[g.ID] = true
				queue = append(queue, names.Identities(g.Person)...)
			}
			if len(page) > 0 {
				pages = append(pages, page)
			}
		}
	}
	return pages, nil
}
