package page

import "github.com/gooauthmcp/go-oauthmcp/internal/catalog"

// Advice has a row for each error that a person can meet in a browser, with the key of the text that
// tells them what happened and what to do. Errors that differ only to a developer share one. The
// tests' fixture fails on any error page that has no row.
var Advice = map[*catalog.Entry]string{
	catalog.Unavailable:            "error.outage",
	catalog.EntitlementUnavailable: "error.outage",
	catalog.Overloaded:             "error.outage",
	catalog.TooManyAnonymous:       "error.outage",
	catalog.DocumentUnavailable:    "error.application_outage",
	catalog.ProviderUnavailable:    "error.provider_outage",
	catalog.HostMistake:            "error.host_mistake",
	catalog.NotFound:               "error.not_found",

	catalog.MalformedRequest:        "error.bad_request",
	catalog.MethodNotAllowed:        "error.bad_request",
	catalog.TooLarge:                "error.bad_request",
	catalog.QueryTooLong:            "error.bad_request",
	catalog.InvalidDocument:         "error.bad_request",
	catalog.GrantTypeNotAllowed:     "error.bad_request",
	catalog.UnsupportedResponseType: "error.bad_request",
	catalog.PKCERequired:            "error.bad_request",
	catalog.ConsentRequired:         "error.bad_request",
	catalog.InvalidScope:            "error.bad_request",
	catalog.InvalidTarget:           "error.not_found",
	catalog.UnknownClient:           "error.unknown_client",
	catalog.ClientRefused:           "error.client_refused",
	catalog.UnsafeRedirect:          "error.bad_redirect",
	catalog.UnlistedRedirect:        "error.bad_redirect",

	catalog.FormExpired:        "error.form_expired",
	catalog.WorkspaceNotChosen: "error.form_expired",
	catalog.CrossOriginForm:    "error.cross_origin_form",
	catalog.BadCallback:        "error.sign_in_failed",
	catalog.RevalidationFailed: "error.revalidation_failed",
	catalog.SignInTooOld:       "error.sign_in_again",
	catalog.LoginRequired:      "error.sign_in_again",
	catalog.SignInRefused:      "error.sign_in_refused",
	catalog.NoSignIn:           "error.no_sign_in",

	catalog.NotEntitled:             "error.not_entitled",
	catalog.NoWorkspace:             "error.no_workspace",
	catalog.WorkspaceRefused:        "error.workspace_refused",
	catalog.WrongTenant:             "error.wrong_organization",
	catalog.UnknownIdentityProvider: "error.organization_not_set_up",
	catalog.SharedIssuer:            "error.organization_not_set_up",
	catalog.NoContract:              "error.organization_not_set_up",
	catalog.ClientNotApproved:       "error.client_not_approved",
	catalog.NotInDirectory:          "error.not_assigned",
	catalog.NoMatchingRule:          "error.not_assigned",

	catalog.InvalidUserCode:      "error.invalid_user_code",
	catalog.TooManyUserCodes:     "error.too_many_user_codes",
	catalog.UserCodeEnded:        "error.user_code_ended",
	catalog.DeviceFlowNotAllowed: "error.client_refused",

	catalog.RequestNotSupported:    "error.bad_request",
	catalog.RequestURINotSupported: "error.bad_request",
	catalog.InvalidIDTokenHint:     "error.unknown_hint",
	catalog.OtherAccount:           "error.other_account",

	catalog.LinkExpired:              "error.link_expired",
	catalog.LinkForSomeoneElse:       "error.link_for_someone_else",
	catalog.LinkRefused:              "error.link_refused",
	catalog.LinkedServiceUnavailable: "error.link_outage",
}
