// Package sharedissuer knows the public issuers at which anyone can open an account. A tenant
// that listed one without naming its own organization would take in all of those accounts.
package sharedissuer

import (
	"errors"
	"net/url"
	"slices"
	"strings"
)

// hosts serve all of their customers under one issuer.
var hosts = []string{
	"accounts.google.com", "appleid.apple.com", "account.apple.com", "auth.atlassian.com", "api.login.yahoo.com",
	"discord.com", "github.com", "gitlab.com", "login.live.com", "login.salesforce.com", "test.salesforce.com",
	"slack.com", "token.actions.githubusercontent.com", "www.facebook.com", "www.linkedin.com",
}

var entraHosts = []string{"login.microsoftonline.com", "login.microsoftonline.us", "login.windows.net", "sts.windows.net"}

// entraPersonalAccounts is the directory ID of every personal Microsoft account.
const entraPersonalAccounts = "9188040d-6c67-4c5b-b112-36a304b66dad"

var (
	errNeedsTenant = errors.New(`is shared by everyone who has an account there: set "tenant" to the organization's own claim, such as its Google Workspace domain`)
	errNoDirectory = errors.New("is not one organization's: use https://login.microsoftonline.com/DIRECTORY-ID/v2.0")
)

// Check returns an error if an identity provider with this issuer and required tenant claim is
// known to vouch for strangers. The error reads on from the issuer.
func Check(issuer, tenantClaim string) error {
	u, err := url.Parse(strings.ToLower(issuer))
	if err != nil {
		return nil //nolint:nilerr // what is no URL is no known issuer
	}
	directory, _, _ := strings.Cut(strings.TrimPrefix(u.Path, "/"), "/")
	switch {
	case slices.Contains(entraHosts, u.Host) && slices.Contains([]string{"common", "organizations", "consumers", entraPersonalAccounts}, directory):
		return errNoDirectory
	case u.Host == "token.actions.githubusercontent.com" && directory != "":
		return nil // an enterprise's own issuer
	case slices.Contains(hosts, u.Host) && tenantClaim == "":
		return errNeedsTenant
	}
	return nil
}
