package scim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/internal/directory"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// Access ends in three steps. The entry is written first, so that no new token
// can be issued, and marks a revocation as pending. Then the grants are revoked.
// Only then is the mark cleared, or the entry deleted. Wherever a request fails,
// the next one for that user finds the mark and finishes the revocation.

func (s *tenantRequest) updateUser(ctx context.Context, id string, e *edit) (resource, error) {
	old, err := s.store.get(ctx, userType, id)
	if err != nil {
		return resource{}, err
	}
	if old.Deleting {
		// Reactivating the user could let a token be issued between another
		// request's revocation and its delete.
		return resource{}, cmp.Or(s.finishDeleting(ctx, old), notFound(userType.name))
	}
	user, err := old.edited(e)
	if err != nil {
		return resource{}, err
	}
	if old.RevocationPending && !old.Active && user.Active {
		// The old tokens must be gone before the entry would let them work again.
		if err := s.revoke(ctx, old); err != nil {
			return resource{}, err
		}
		user.RevocationPending, user.FormerSubjects = false, nil
	}
	if old.Active && !user.Active || s.losesMatch(old, user) {
		user.setRevocationPending(old)
	}

	// A client that disconnects must not stop a revocation halfway.
	ctx = context.WithoutCancel(ctx)
	if user.differsFrom(old) {
		if err := s.store.put(ctx, user, storage.MemberChange{}); err != nil {
			return resource{}, err
		}
		s.logChange(ctx, "scim: updated", user)
	} else {
		user = old
	}
	if user.RevocationPending || !user.Active {
		if err := s.revoke(ctx, user); err != nil {
			return resource{}, err
		}
	}
	return user, s.clearRevocationPending(ctx, user)
}

func (s *tenantRequest) deleteUser(ctx context.Context, id string) error {
	ctx = context.WithoutCancel(ctx)
	user, err := retryConflicts(func() (resource, error) {
		user, err := s.store.get(ctx, userType, id)
		if err != nil || user.Deleting {
			return user, err
		}
		user.version++
		user.Active, user.Deleting = false, true
		return user, s.store.put(ctx, user, storage.MemberChange{})
	})
	if err != nil {
		return err
	}
	return s.finishDeleting(ctx, user)
}

func (s *tenantRequest) finishDeleting(ctx context.Context, user resource) error {
	if err := s.revoke(ctx, user); err != nil {
		return err
	}
	if err := s.store.delete(ctx, userType, user.id); err != nil {
		return err
	}
	s.logChange(ctx, "scim: deleted", user)
	return nil
}

// losesMatch reports whether someone who matched old no longer matches user.
func (s *tenantRequest) losesMatch(old, user resource) bool {
	attribute := cmp.Or(s.tenant.SCIM.MatchAttribute, directory.ExternalID)
	kept := user.indexes(attribute)
	return slices.ContainsFunc(old.indexes(attribute), func(index string) bool { return !slices.Contains(kept, index) })
}

func (r *resource) setRevocationPending(old resource) {
	r.RevocationPending = true
	if former := old.attributes.text(directory.ExternalID); former != "" && !slices.Contains(r.FormerSubjects, former) {
		recent := r.FormerSubjects[max(len(r.FormerSubjects)+1-maxFormerSubjects, 0):]
		r.FormerSubjects = slices.Concat(recent, []string{former})
	}
}

func (s *tenantRequest) clearRevocationPending(ctx context.Context, user resource) error {
	if !user.RevocationPending {
		return nil
	}
	user.version++
	user.RevocationPending, user.FormerSubjects = false, nil
	err := s.store.put(ctx, user, storage.MemberChange{})
	if _, gone := errors.AsType[*scimError](err); gone || errors.Is(err, storage.ErrConflict) {
		return nil // the request that wrote since then finishes the revocation
	}
	return err
}

func (s *tenantRequest) revoke(ctx context.Context, user resource) error {
	for _, r := range s.revocations(user) {
		err := call.Do(ctx, s.store.timeout, func(ctx context.Context) error { return s.revoker.RevokePerson(ctx, r) })
		if err != nil {
			// Not wrapped: a conflict in the revoker's store is no conflict in ours.
			return fmt.Errorf("revoking the access of user %s: %s", user.id, err.Error())
		}
	}
	s.logChange(ctx, "scim: access ended", user)
	return nil
}

// revocations names the user by id and, where externalId is the provider's sub,
// by that too. It reaches grants from before the tenant had a directory.
func (s *tenantRequest) revocations(user resource) []enterprise.Revocation {
	all := []enterprise.Revocation{{Tenant: s.tenant.ID, DirectoryID: user.id}}
	settings := s.tenant.SCIM
	if cmp.Or(settings.MatchClaim, "sub") != "sub" || cmp.Or(settings.MatchAttribute, directory.ExternalID) != directory.ExternalID {
		return all
	}
	subjects := user.FormerSubjects
	if !user.Active {
		subjects = slices.Concat(subjects, []string{user.attributes.text(directory.ExternalID)})
	}
	for _, subject := range subjects {
		for _, p := range s.tenant.IdentityProviders {
			r := enterprise.Revocation{Tenant: s.tenant.ID, DirectoryID: user.id, Issuer: p.Issuer, Subject: subject}
			if subject != "" && !slices.Contains(all, r) {
				all = append(all, r)
			}
		}
	}
	return all
}
