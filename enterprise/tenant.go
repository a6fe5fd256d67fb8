package enterprise

import "time"

// A Tenant is a customer whose identity providers decide who has access.
type Tenant struct {
	// ID is part of its people's subjects, so it never changes: 1 to 64 letters,
	// digits, dots, hyphens and underscores.
	ID                string             `file:"id"`
	Name              string             `file:"name"`
	Contract          Contract           `file:"contract"`
	IdentityProviders []IdentityProvider `file:"identity_providers"`
	// Clients, unless empty, are the only client IDs that its people may use.
	Clients []string `file:"clients"`
	// Access gives people scopes and entitlements. A person gets the union of the
	// rules that match, and no access if none does.
	Access []Rule `file:"access"`
	// SCIM, if set, makes the tenant's directory the source of groups, and shuts
	// out everyone who is not an active user in it.
	SCIM *SCIM `file:"scim"`
	// AccessTTL, unless zero, is the life of its people's access tokens, in place of
	// oauthmcp.Config.EnterpriseAccessTTL. Raise it where the identity provider rations ID-JAGs, since a
	// client fetches one for each token. It is cut to the server's RefreshIdle, and to 12 hours for
	// someone whose groups come from a claim.
	AccessTTL time.Duration `file:"access_ttl"`
	// ConfirmEvery is how often the upstream token of a person who signed in by browser is refreshed, to
	// confirm that the identity provider still gives them access (12 hours). Where the sign-in provider
	// has set this or MaxUnconfirmed too, the shorter holds.
	ConfirmEvery time.Duration `file:"confirm_every"`
	// MaxUnconfirmed is how long such a grant lasts if the identity provider gave no refresh
	// token. The default is the time between confirmations.
	MaxUnconfirmed time.Duration `file:"max_unconfirmed"`
}

// A Contract is what a tenant has bought. Nothing else turns managed
// authorization on.
type Contract struct {
	// Tier is the host's own name for the plan. It appears in logs only.
	Tier                 string `file:"tier"`
	ManagedAuthorization bool   `file:"managed_authorization"`
	// Expires is the first instant without access, or zero for no end.
	Expires time.Time `file:"expires"`
}

// An IdentityProvider is an issuer that a tenant trusts.
type IdentityProvider struct {
	// Issuer must equal the iss claim byte for byte.
	Issuer string `file:"issuer"`
	// Tenant, if set, must equal the tenant claim. An issuer that also serves other
	// organizations needs it, and a well-known one such as Google's is refused
	// without it.
	Tenant string `file:"tenant"`
	// JWKSURI is where its keys are. If empty, they are found by discovery.
	JWKSURI string `file:"jwks_uri"`
	// ClientID is this server's ID at the provider. Without it, the provider can
	// send neither a revocation nor a logout.
	ClientID string `file:"client_id"`
	// GroupsClaim names the claim that lists a person's groups; "groups" if empty.
	GroupsClaim string `file:"groups_claim"`
	// AllowPublicClients lets a client that cannot authenticate redeem an
	// assertion, once.
	AllowPublicClients bool `file:"allow_public_clients"`
	// BackchannelLogout makes every logout at the provider end the person's access.
	BackchannelLogout bool `file:"backchannel_logout"`
	// RetryOn429 answers its Global Token Revocation with 429 during an outage, and not with
	// 503. Set it for Okta on a custom domain: Okta's own domains need no setting.
	RetryOn429 bool `file:"retry_on_429"`
}

// A Rule gives scopes and entitlements to a group, or to everyone.
type Rule struct {
	// Group is compared byte for byte. Set either it or Everyone.
	Group        string   `file:"group"`
	Everyone     bool     `file:"everyone"`
	Scopes       []string `file:"scopes"`
	Entitlements []string `file:"entitlements"`
	// Resources, unless empty, are the URLs of the only resources it applies to.
	Resources []string `file:"resources"`
}

// SCIM describes a tenant's directory.
type SCIM struct {
	// TokenSHA256 has the SHA-256, in hex, of each bearer token with which the
	// identity provider may provision: one, or two during a rotation.
	TokenSHA256 []string `file:"token_sha256"`
	// MatchClaim names the claim that identifies a person in the directory; "sub"
	// if empty. An email that the provider marks as unverified matches nobody.
	MatchClaim string `file:"match_claim"`
	// MatchAttribute names the user attribute that must equal that claim:
	// "externalId" (the default), "userName" or "emails".
	MatchAttribute string `file:"match_attribute"`
}
