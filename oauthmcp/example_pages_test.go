package oauthmcp_test

import (
	"context"
	"fmt"
	"html/template"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// A product gives its own logo and stylesheet. Its proxy adds a strict Content-Security-Policy.
func ExamplePages() {
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    "https://mcp.example.com",
		Resources: []oauthmcp.Resource{{URL: "https://mcp.example.com/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil // from your session
		}),
		Pages: oauthmcp.Pages{
			Logo:      "/static/logo.svg",
			CSS:       `@import "/static/brand.css";`,
			StrictCSP: true, // not needed for a policy that middleware sets
		},
	})
	if err != nil {
		panic(err)
	}

	w := httptest.NewRecorder()
	srv.ConnectionsHandler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/oauth/connections", nil))
	fmt.Println("inline styles:", strings.Count(w.Body.String(), "<style>"))
	fmt.Println("linked styles:", strings.Count(w.Body.String(), `<link rel="stylesheet"`))
	// Output:
	// inline styles: 0
	// linked styles: 2
}

// The pages follow the person's language, and any text can be replaced.
func ExampleBuiltInLanguages() {
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    "https://mcp.example.com",
		Resources: []oauthmcp.Resource{{URL: "https://mcp.example.com/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil // from your session
		}),
		Pages: oauthmcp.Pages{
			Languages: oauthmcp.BuiltInLanguages(),
			Texts:     map[string]map[string]string{"de": {"connections.heading": "Meine Apps"}},
		},
	})
	if err != nil {
		panic(err)
	}

	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/oauth/connections", nil)
	r.Header.Set("Accept-Language", "de-CH, en;q=0.5")
	srv.ConnectionsHandler().ServeHTTP(w, r)
	fmt.Println(regexp.MustCompile(`<title>.*</title>`).FindString(w.Body.String()))
	// Output: <title>Meine Apps · Notes</title>
}

// The host's template takes the place of the built-in consent page.
func ExampleConsentPage() {
	consent := template.Must(template.New("").Parse(`<form method="{{.Form.Method}}" action="{{.Form.Action}}">
		{{range $name, $values := .Form.Hidden}}{{range $values}}<input type="hidden" name="{{$name}}" value="{{.}}">{{end}}{{end}}
		{{if .AccountChanged}}<p>You are now signed in to another account.{{end}}
		<p>{{.Client.Name}} ({{or .Client.Host "unverified"}}) at {{.RedirectHost}} wants to act as {{.User}}.
		{{if .CanSwitch}}<button name="decision" value="switch">Use another account</button>{{end}}
		{{if .OnDevice}}<p>Any program on this device could be asking.{{end}}
		{{range .Scopes}}<p>{{if .Optional}}<input type="checkbox" name="scope" value="{{.Name}}" checked>{{end}}{{.Description}}{{end}}
		{{range .Workspaces}}<p><input type="radio" name="workspace" value="{{.ID}}" {{if eq .ID $.ChosenWorkspace}}checked{{end}}>{{.Name}}{{end}}
		<button name="decision" value="deny">Deny</button> <button name="decision" value="allow">Allow</button>
	</form><a href="{{.ConnectionsURL}}">Your connections</a>`))
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    web.URL,
		Resources: []oauthmcp.Resource{{URL: web.URL + "/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil // from your session
		}),
		Pages: oauthmcp.Pages{Consent: func(w io.Writer, p oauthmcp.ConsentPage) error { return consent.Execute(w, p) }},
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)

	_, err = oauthmcptest.NewBrowser().SignIn(context.Background(), web.URL+"/mcp", func(page *oauthmcptest.Page) (*oauthmcptest.Page, error) {
		fmt.Println(page.Text())
		return page.Submit("decision", "allow")
	})
	fmt.Println(err)
	// Output:
	// oauthmcptest (unverified) at 127.0.0.1 wants to act as alice. Any program on this device could be asking. Deny Allow Your connections
	// <nil>
}

// The host's template asks for a device's code. Pages.DeviceConsent replaces the page after it.
func ExampleDevicePage() {
	device := template.Must(template.New("").Parse(`{{if .Allowed}}Go back to your device.{{else if .Denied}}You have denied it.{{else}}
		<form method="{{.Form.Method}}" action="{{.Form.Action}}">
		{{range $name, $values := .Form.Hidden}}{{range $values}}<input type="hidden" name="{{$name}}" value="{{.}}">{{end}}{{end}}
		{{with .Error}}<p>{{.Heading}}{{end}}
		<label>{{.User}}, type your device's code: <input name="user_code" value="{{.UserCode}}"></label> <button>Continue</button>
	</form>{{end}}`))
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    web.URL,
		Resources: []oauthmcp.Resource{{URL: web.URL + "/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil // from your session
		}),
		DeviceFlow: &oauthmcp.DeviceFlow{AnyClient: true},
		Pages:      oauthmcp.Pages{Device: func(w io.Writer, p oauthmcp.DevicePage) error { return device.Execute(w, p) }},
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)

	page, err := oauthmcptest.NewBrowser().Open(web.URL + "/oauth/device")
	if err != nil {
		panic(err)
	}
	fmt.Println(page.Text())
	// Output: alice, type your device's code: Continue
}

// The host's template asks whether to link an account.
func ExampleLinkPage() {
	link := template.Must(template.New("").Parse(`{{if .Linked}}Linked.{{else if .Denied}}Nothing was linked.{{else}}
		<form method="{{.Form.Method}}" action="{{.Form.Action}}">
		{{range $name, $values := .Form.Hidden}}{{range $values}}<input type="hidden" name="{{$name}}" value="{{.}}">{{end}}{{end}}
		<p>{{.User}}, link {{.Service.Name}} with {{.Service.Scopes}}{{with .Replaces}}, in place of {{.}}{{end}}?
		{{if .Client.ID}}<p>{{.Client.Name}} ({{or .Client.Host "unverified"}}) needs it.{{end}}
		<button name="decision" value="deny">Deny</button> <button name="decision" value="allow">Allow</button>
	</form>{{end}}{{with .ReturnURL}}<a href="{{.}}">Back</a>{{end}}`))
	github, err := upstream.GitHub(upstream.App{ClientID: "id", ClientSecret: "secret"})
	if err != nil {
		panic(err)
	}
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    web.URL,
		Resources: []oauthmcp.Resource{{URL: web.URL + "/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil // from your session
		}),
		LinkProviders: []oauthmcp.Provider{github},
		Pages:         oauthmcp.Pages{Link: func(w io.Writer, p oauthmcp.LinkPage) error { return link.Execute(w, p) }},
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)

	ctx := oauthmcp.NewContext(context.Background(), oauthmcp.Principal{Subject: "alice"}) // from your session
	address, err := srv.LinkURL(ctx, "github", []string{"repo"}, "/settings")
	if err != nil {
		panic(err)
	}
	page, err := oauthmcptest.NewBrowser().Open(address)
	if err != nil {
		panic(err)
	}
	fmt.Println(page.Text())
	// Output: alice, link GitHub with [user:email repo]? Deny Allow Back
}

// The host's template explains an error, with texts that are already in the person's language.
func ExampleErrorPage() {
	failure := template.Must(template.New("").Parse(`<html lang="{{.Language}}"><h1>{{.Heading}}</h1>
		<p>{{.Reason}} {{.Advice}} {{with .RestartURL}}<a href="{{.}}">Start again</a>{{end}}
		<p>Reference: {{.Reference}}`))
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    "https://mcp.example.com",
		Resources: []oauthmcp.Resource{{URL: "https://mcp.example.com/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil // from your session
		}),
		Pages: oauthmcp.Pages{Error: func(w io.Writer, p oauthmcp.ErrorPage) error { return failure.Execute(w, p) }},
	})
	if err != nil {
		panic(err)
	}

	w := httptest.NewRecorder()
	srv.AuthorizeHandler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/oauth/authorize?client_id=nobody", nil))
	firstLine, _, _ := strings.Cut(w.Body.String(), "\n")
	fmt.Println(w.Code, firstLine)
	// Output: 400 <html lang="en"><h1>This did not work</h1>
}

// The host's own application gets its code without a consent page.
func ExampleConfig_firstPartyClients() {
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    web.URL,
		Resources: []oauthmcp.Resource{{URL: web.URL + "/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil // from your session
		}),
		Clients:           []oauthmcp.Client{{ID: "web-app", RedirectURIs: []string{"https://app.example.com/callback"}}},
		FirstPartyClients: []string{"web-app"},
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)

	app := oauth2.Config{ClientID: "web-app", RedirectURL: "https://app.example.com/callback", Endpoint: oauth2.Endpoint{AuthURL: web.URL + "/oauth/authorize"}}
	page, err := oauthmcptest.NewBrowser().Open(app.AuthCodeURL("state", oauth2.S256ChallengeOption(oauth2.GenerateVerifier())))
	if err != nil {
		panic(err)
	}
	fmt.Println("has a code:", page.Answer.Has("code"))
	// Output: has a code: true
}
