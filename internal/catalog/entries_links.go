package catalog

// Linked accounts.
var (
	LinkExpired = define("link_expired", "invalid_request", 400,
		"This address for linking an account is incomplete or has expired. Go back to your application and ask again.")
	LinkForSomeoneElse = define("link_for_someone_else", "access_denied", 403,
		"This address was made for another account than the one that is signed in, so nothing was linked. "+
			"If someone sent it to you, close this page. If you asked for it, sign in as the account that your application uses.")
	LinkRefused = define("link_refused", "access_denied", 403,
		"That account at the service cannot be linked here. Sign in there with another, and start again.")
	LinkedServiceUnavailable = define("linked_service_unavailable", "temporarily_unavailable", 503,
		"The service at which the account is linked did not answer. Try again shortly.").retry(Outage, 5)
)

// ProviderOutage returns the entry for a provider that did not answer about a link, or about a sign-in.
func ProviderOutage(ofLink bool) *Entry {
	if ofLink {
		return LinkedServiceUnavailable
	}
	return ProviderUnavailable
}
