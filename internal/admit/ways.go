package admit

// A Way is one of the ways in: a place where access is given or used.
type Way string

// The ways in.
const (
	ConsentPage       Way = "consent page"
	Approval          Way = "approval"
	Redemption        Way = "redemption"
	Refresh           Way = "refresh"
	IDJAG             Way = "ID-JAG"
	ClientCredentials Way = "client credentials"
	AccessToken       Way = "access token"
	APIKey            Way = "API key"
	ConnectionsPage   Way = "connections page"
)

// A Step is one group of reasons to refuse.
type Step string

// The steps.
const (
	// ClientPolicy is Config.ClientPolicy, and the switches for each kind of client.
	ClientPolicy Step = "client policy"
	// ResourceTenant keeps a tenant's resource for that tenant's people.
	ResourceTenant Step = "resource's tenant"
	// Cutoffs are the revocations of a subject, a client, a tenant or a person.
	Cutoffs Step = "revocation cutoffs"
	// TenantRules are the tenant's contract, approved clients, directory and access rules.
	TenantRules Step = "tenant's rules"
	// Entitlement is Config.Entitlements.
	Entitlement Step = "entitlement"
)

// Skipped lists every way in, with the steps that it skips and the reason for each. The gate
// runs all other steps, and a test tries each way against each reason to refuse.
var Skipped = map[Way]map[Step]string{
	ConsentPage: {
		ResourceTenant: "showing the page gives nothing, and approval follows",
		TenantRules:    "the page is shown before a provider has said who the person is",
		Entitlement:    "showing the page gives nothing, and approval follows",
	},
	Approval:   nil,
	Redemption: nil,
	Refresh:    nil,
	IDJAG:      nil,
	ClientCredentials: {
		TenantRules: "they govern people whom an identity provider vouches for, and a machine is none",
	},
	AccessToken: {
		ClientPolicy: "gap: a client that the host has begun to refuse keeps its access token",
	},
	APIKey: {
		ClientPolicy: "a key is not issued to one of this server's clients",
		Cutoffs:      "a key has no time of issue to compare, and the host's verifier is asked on every request",
		TenantRules:  "the host vouches for a key's owner, and not the tenant's identity provider",
	},
	ConnectionsPage: {
		ClientPolicy:   "no client takes part",
		ResourceTenant: "the page is about no one resource",
		TenantRules:    "gap: a person whom the directory has deactivated still sees their connections",
		Entitlement:    "someone who has stopped paying must still be able to disconnect",
	},
}

// skips panics for a way that the table lacks, so that no new way can go untested.
func (w Way) skips(s Step) bool {
	skipped, ok := Skipped[w]
	if !ok {
		panic("admit: the way in " + string(w) + " is not in the table")
	}
	return skipped[s] != ""
}
