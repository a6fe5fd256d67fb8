package catalog

// Workspaces, and tenants' own sign-in providers.
var (
	NoWorkspace = define("no_workspace", "access_denied", 403,
		"This account has no workspace that can be connected here. Ask to be invited to one, or use another account.").
		setting("Config.WorkspaceResolver; someone who has a tenant, or comes to a tenant's resource, needs a Workspace with that Tenant")
	WorkspaceRefused = define("workspace_refused", "access_denied", 403,
		"This account cannot connect that workspace. Ask for access to it, or choose another.").
		setting("Config.WorkspaceResolver, and the Tenant, Scopes and MembershipID in its answer")
	WorkspaceNotChosen = define("workspace_not_chosen", "access_denied", 403,
		"This account has several workspaces, and the connection names none. Connect again in a browser, and choose one.").
		setting("name the workspace in the User or the Principal that a hook returns")
	NoSignIn = define("no_sign_in", "access_denied", 403,
		"No way to sign in was found for you at this address. Ask your administrator how to connect.").
		setting("Config.ProviderResolver, Config.Providers or Config.Authenticator")
)
