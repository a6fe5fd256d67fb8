package oauthmcp

import (
	"io"
	"net/url"
)

// Pages brands or replaces what people see.
type Pages struct {
	// Name heads every page. By default it is the Name of the only resource, or else the
	// issuer's host.
	Name string
	// Logo is a small image: a path such as "/static/logo.svg", a URL at the issuer's origin, or a
	// data: URL.
	Logo string
	// CSS follows the built-in style. Setting --accent and --on-accent on :root is often
	// enough. It can @import stylesheets, and use fonts and images, from the issuer's origin.
	CSS string
	// StrictCSP fits the pages to a Content-Security-Policy that the server cannot see, such as a
	// proxy's "default-src 'self'; form-action 'self'": styles and the logo are linked, and a page
	// that moves on at once takes the place of a redirect. A policy that middleware has set before
	// the handler runs needs no setting.
	StrictCSP bool

	// Languages are BCP 47 tags, such as those of [BuiltInLanguages]. A page is in the one that fits
	// the client's ui_locales, or else the browser's Accept-Language, or else in the first. With none
	// it is in English.
	Languages []string
	// Texts adds or overrides texts, by one of the Languages and then by key. docs/pages.md has the
	// keys. "scope.NAME" describes a scope, and "reason.TEXT" translates a [DeniedError].
	Texts map[string]map[string]string

	// These replace a page's whole HTML, and must escape all that they show, as html/template
	// does. The server still sends the headers that forbid framing and caching. Each view has the
	// Language that was chosen.
	Consent     func(io.Writer, ConsentPage) error
	Connections func(io.Writer, ConnectionsPage) error
	Link        func(io.Writer, LinkPage) error
	Result      func(io.Writer, ResultPage) error
	Error       func(io.Writer, ErrorPage) error
	Device      func(io.Writer, DevicePage) error
	// DeviceConsent takes the place of Consent in the device flow, whose page needs another warning.
	DeviceConsent func(io.Writer, ConsentPage) error
}

// A Form is where a page's buttons lead. For GET, Action is a whole link. For POST, the
// page must send the Hidden fields along.
type Form struct {
	Method, Action string
	Hidden         url.Values
}

// A ConsentPage asks a person whether a client may act for them. Its form sends "decision"
// as "allow", "deny" or "switch", a "scope" for each optional scope that stays ticked, and the
// IDs of the chosen "provider" and "workspace".
type ConsentPage struct {
	Language string
	// Client's Host must be shown or, for a client that registered itself, that its name is
	// unverified.
	Client ClientInfo
	// RedirectHost must be shown, and RedirectURI too when there are Providers.
	RedirectHost, RedirectURI string
	// UserCode takes the place of those two for Pages.DeviceConsent. It must be shown, with a warning
	// to deny a code that someone else has sent.
	UserCode string
	// OnDevice calls for a warning: any program on the device could be the one asking.
	OnDevice                  bool
	ResourceName, ResourceURL string
	Scopes                    []ScopeChoice
	// User is who is signed in. If it is empty, they will sign in at one of the Providers.
	User string
	// AccountChanged says why the page is shown again: User changed before the person allowed.
	AccountChanged bool
	Providers      []ProviderChoice
	// Workspaces are those that User may connect. One must be shown, and of several they choose one.
	// After a sign-in at a provider the page is shown a second time, if there are several.
	// If the form sends none, the built-in page asks for one.
	Workspaces []WorkspaceChoice
	// ChosenProvider and ChosenWorkspace are the IDs that the person had chosen, if the page is shown again.
	ChosenProvider, ChosenWorkspace string
	// CanSwitch calls for a "Use another account" button. WillSwitch says that the provider will ask
	// which account to use.
	CanSwitch, WillSwitch bool
	// ConnectionsURL is the page on which the person can disconnect.
	ConnectionsURL string
	Form           Form
}

// A WorkspaceChoice is a [Workspace] that a person can connect.
type WorkspaceChoice struct{ ID, Name string }

// A ScopeChoice is a scope that a client asks for.
type ScopeChoice struct {
	Name, Description string
	Optional          bool
}

// A ProviderChoice is a provider, with the scopes that it will be asked for.
type ProviderChoice struct {
	ID, Name string
	Scopes   []string
}

// A ConnectionsPage lists a person's grants. Its form sends "disconnect" as an id for
// [Server.Disconnect]. If User is empty it offers a sign-in, and sends the ID of the chosen "provider".
type ConnectionsPage struct {
	Language string
	User     string
	// CanSwitch calls for a "Use another account" button, which sends "decision" as "switch".
	CanSwitch bool
	// Notice says what the last button did. If Changed is set, that changed the list, and the second
	// click of a double click may be about to land on this page, so no single click should disconnect
	// anything.
	Notice  string
	Changed bool
	// Connections are those of all the Applications, newest first.
	Applications []Application
	Connections  []Connection
	// More is as in [ConnectionList]. Offer to disconnect "all" even without it, and with no Applications:
	// that also ends access which no list can show.
	More bool
	// Links are the person's linked accounts. The form sends "unlink" as the ID of one.
	Links     []Link
	Providers []ProviderChoice
	Form      Form
}

// A ResultPage ends a request that the person has answered for a second time, when the client is no
// longer waiting: it is already connected, or their Deny has disconnected it.
type ResultPage struct {
	Language        string
	Heading, Advice string
	// Client must be shown as on a [ConsentPage].
	Client         ClientInfo
	ConnectionsURL string
	// AllowAgain is set if it is already connected. It is for a button that sends a code all the same.
	AllowAgain *Form
}

// An ErrorPage tells a person what went wrong.
type ErrorPage struct {
	Language string
	// Heading and Advice are for the person, in their language. Reason is that of a [DeniedError].
	Heading, Advice, Reason string
	// User is the account that was refused, and Client the application, if they are known.
	User   string
	Client ClientInfo
	// Reference is for the person to quote to your support. The log line and the [Event] have it too.
	Reference string
	// ID names the error at HelpURL, and Code is its OAuth error code.
	ID, HelpURL string
	Code        string
	Status      int
	// Message and Detail are in English, and mostly for a developer.
	Message, Detail string
	// Link is that of a [DeniedError].
	Link string
	// Retry, if set, is for a "Try again" button.
	Retry *Form
	// RestartURL, if set, is for a "Start again" link.
	RestartURL string
	// Switch, if set, is for a "Use another account" button, which sends "decision" as "switch".
	Switch *Form
	// ReturnURL, if set, takes the error to the client at ReturnHost. Anyone can have chosen
	// it, so show it as a link and never follow it unasked. After [Server.LinkURL] it is the host's page.
	ReturnURL, ReturnHost string
	// ConnectionsURL is set if there is nowhere else to go.
	ConnectionsURL string
}
