package oauthmcp_test

import (
	"context"
	"fmt"
	"html/template"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// An administrator sees a person's grants, and ends them all.
func ExampleServer_RevokeGrants() {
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
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)
	mux.Handle("/mcp", srv.Protect(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
	client, err := oauthmcptest.NewBrowser().SignIn(context.Background(), web.URL+"/mcp", nil)
	if err != nil {
		panic(err)
	}

	ctx, alice := context.Background(), oauthmcp.Selector{Subject: "alice"}
	for cursor := ""; ; {
		grants, next, err := srv.ListGrants(ctx, alice, cursor)
		if err != nil {
			panic(err)
		}
		for _, g := range grants {
			fmt.Println(g.Client.Name, "inactive:", g.Inactive, "used today:", time.Since(g.UsedAt) < 24*time.Hour)
		}
		if cursor = next; cursor == "" {
			break
		}
	}
	if err := srv.RevokeGrants(ctx, alice); err != nil {
		panic(err)
	}

	resp, err := client.Get(web.URL + "/mcp")
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
	// Output:
	// oauthmcptest inactive: false used today: true
	// 401 Unauthorized
}

func ExampleWithRevocationReason() {
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    "https://mcp.example.com",
		Resources: []oauthmcp.Resource{{URL: "https://mcp.example.com/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil // from your session
		}),
		Audit: func(_ context.Context, e oauthmcp.Event) { fmt.Println(e.Type, e.Subject, e.Reason, "-", e.Detail) },
	})
	if err != nil {
		panic(err)
	}
	ctx := oauthmcp.WithRevocationReason(context.Background(), "lost laptop, ticket 42")
	if err := srv.RevokeGrants(ctx, oauthmcp.Selector{Subject: "alice"}); err != nil {
		panic(err)
	}
	// Output: revocation_requested alice admin - lost laptop, ticket 42
}

// The two handlers of "Connected apps" on a settings page of the host's own.
func ExampleServer_ListConnections() {
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    "https://mcp.example.com",
		Resources: []oauthmcp.Resource{{URL: "https://mcp.example.com/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil // from your session
		}),
	})
	if err != nil {
		panic(err)
	}
	owner := func(*http.Request) oauthmcp.Selector {
		return oauthmcp.Selector{Subject: "alice"} // from your session, and never from the request's parameters
	}
	page := template.Must(template.New("").Parse(`<form method="post">{{range .Applications}}
		<p>{{.Client.Name}} ({{or .Client.Host "no verified host"}}) can: {{range .Permissions}}{{.}}. {{end}}
		{{range .Connections}}{{.Browser}} {{.WorkspaceName}} {{end}}Last used {{.UsedAt.Format "2 January"}}.
		<button name="disconnect" value="{{.ID}}">Disconnect</button>
	{{else}}Nothing is connected.{{end}}{{range .Links}}
		<p>{{.AccountName}} at {{.ProviderName}}, since {{.LinkedAt.Year}} <button name="unlink" value="{{.ID}}">Unlink</button>
	{{end}}{{if .More}}There are more.{{end}} <button name="disconnect" value="all">Disconnect all</button></form>`))

	mux := http.NewServeMux()
	mux.HandleFunc("GET /settings/apps", func(w http.ResponseWriter, r *http.Request) {
		list, err := srv.ListConnections(r.Context(), owner(r), r.Header.Get("Accept-Language"))
		if err != nil {
			http.Error(w, "Please try again.", http.StatusServiceUnavailable)
		} else if err := page.Execute(w, list); err != nil {
			log.Print(err)
		}
	})
	mux.HandleFunc("POST /settings/apps", func(w http.ResponseWriter, r *http.Request) {
		end, id := srv.Disconnect, r.PostFormValue("disconnect")
		if id == "" {
			end, id = srv.Unlink, r.PostFormValue("unlink")
		}
		if err := end(r.Context(), owner(r), id); err != nil {
			http.Error(w, "That did not work. Please try again.", http.StatusServiceUnavailable)
			return
		}
		http.Redirect(w, r, "/settings/apps", http.StatusSeeOther)
	})
	settings := http.NewCrossOriginProtection().Handler(mux)

	w := httptest.NewRecorder()
	settings.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/settings/apps", nil))
	fmt.Println(w.Body)
	// Output: <form method="post">Nothing is connected. <button name="disconnect" value="all">Disconnect all</button></form>
}

// Only clients whose metadata document is at one host may connect.
func ExampleClientPolicy() {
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
		ClientPolicy: oauthmcp.ClientPolicyFunc(func(_ context.Context, c oauthmcp.ClientInfo) error {
			if c.Host != "assistant.example" {
				return oauthmcp.ErrDenied
			}
			return nil
		}),
		Audit: func(_ context.Context, e oauthmcp.Event) { fmt.Println(e.Type, e.Reason) },
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)

	_, err = oauthmcptest.NewBrowser().SignIn(context.Background(), web.URL+"/mcp", nil) // a client that registers itself
	fmt.Println("connected:", err == nil)
	// Output:
	// client_changed registered
	// refused client_refused
	// connected: false
}
