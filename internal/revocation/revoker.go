// Package revocation ends access, and says so in the audit trail: one grant, all of a subject,
// a client or a tenant, or all of one of a tenant's people. It also serves the endpoints at
// which a tenant's identity provider asks for that.
//
// Every operation can be repeated, so after an error the caller tries again.
package revocation

import (
	"context"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
)

// A Revoker ends one issuer's grants. Each method takes the Reason for its events.
type Revoker struct {
	Grants *grant.Manager
	Audit  *audit.Log
}

// Grant ends one grant.
func (r *Revoker) Grant(ctx context.Context, g *grant.Grant, reason string) error {
	if err := r.Grants.Delete(ctx, g.ID); err != nil {
		return err
	}
	r.Audit.Record(ctx, audit.ForGrant(g), audit.Revoked, reason)
	return nil
}

// Index ends all grants under an index, those that are being made at this moment too. Sign-ins
// from before now can make no new ones.
func (r *Revoker) Index(ctx context.Context, index grant.Index, reason string) error {
	return r.Grants.Revoke(ctx, index, time.Time{}, r.recorder(ctx, reason))
}

// Disconnect ends a subject's grants and unredeemed codes. It raises no cutoff, which would
// sign the person out.
func (r *Revoker) Disconnect(ctx context.Context, subject, reason string) error {
	return r.Grants.DeleteAll(ctx, grant.BySubject(subject), r.recorder(ctx, reason))
}

// recorder returns a function that records the end of each grant once, though a grant can turn
// up under several indexes.
func (r *Revoker) recorder(ctx context.Context, reason string) func(*grant.Grant) error {
	recorded := map[string]bool{}
	return func(g *grant.Grant) error {
		if !recorded[g.ID] {
			recorded[g.ID] = true
			r.Audit.Record(ctx, audit.ForGrant(g), audit.Revoked, reason)
		}
		return nil
	}
}

// Person ends the access of one of a tenant's people, by every name that who has for them.
// Proofs of identity from before now, or from before issuedAt, can make no new grants.
func (r *Revoker) Person(ctx context.Context, who enterprise.Revocation, issuedAt time.Time, reason string) error {
	var event audit.Event
	event.SetPerson(grant.Person{Tenant: who.Tenant, Issuer: who.Issuer, Subject: who.Subject, Email: who.Email, DirectoryID: who.DirectoryID})
	r.Audit.Record(ctx, event, audit.RevocationRequested, reason)

	record := r.recorder(ctx, reason)
	if who.Subject != "" {
		if err := r.Grants.Revoke(ctx, grant.ByIdentity(who.Tenant, who.Issuer, who.Subject), issuedAt, record); err != nil {
			return err
		}
	}
	// Not every grant of a person has their address or directory ID, so one that does leads
	// on to their identity. That cutoff is raised before the grant is deleted, so a retry loses nothing.
	followed := map[grant.Index]bool{}
	follow := func(g *grant.Grant) error {
		identity := grant.ByIdentity(g.Person.Tenant, g.Person.Issuer, g.Person.Subject)
		if g.Person.Tenant == who.Tenant && !followed[identity] {
			followed[identity] = true
			if err := r.Grants.Revoke(ctx, identity, issuedAt, record); err != nil {
				return err
			}
		}
		return record(g)
	}
	if who.Email != "" {
		if err := r.Grants.Revoke(ctx, grant.ByEmail(who.Tenant, who.Issuer, who.Email), issuedAt, follow); err != nil {
			return err
		}
	}
	if who.DirectoryID != "" {
		return r.Grants.Revoke(ctx, grant.ByDirectoryID(who.Tenant, who.DirectoryID), issuedAt, follow)
	}
	return nil
}
