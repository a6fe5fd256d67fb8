// Package product_test fits the library into a web product that already exists. The product has chi,
// scs and a settings page, and stands behind a proxy that gives it only /app/ and adds a strict
// Content-Security-Policy. Chromium and the TypeScript SDK use it.
package product_test

import (
	"context"
	"embed"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/alexedwards/scs/v2"
	"github.com/go-chi/chi/v5"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/gosdk"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

var (
	//go:embed testdata
	files     embed.FS
	templates = template.Must(template.ParseFS(files, "testdata/*.html"))
)

// An app is the product.
type app struct {
	sessions *scs.SessionManager
	srv      *oauthmcp.Server
}

// config is what the product sets, whatever a test adds.
func (a *app) config(origin string) oauthmcp.Config {
	return oauthmcp.Config{
		Issuer: origin + "/app",
		Resources: []oauthmcp.Resource{{
			URL: origin + "/app/mcp", Name: "Notes",
			Scopes: []oauthmcp.Scope{
				{Name: "notes:read", Description: "Read your notes", Default: true},
				{Name: "notes:write", Description: "Add notes"},
				{Name: "notes:delete", Description: "Delete notes"},
			},
			Rules: oauthmcp.Rules{Tools: map[string]oauthmcp.Requirement{
				"add_note":    {Scopes: []string{"notes:write"}},
				"delete_note": {Scopes: []string{"notes:delete"}},
			}},
		}},
		Store:         memory.New(),
		Authenticator: a,
		Pages:         oauthmcp.Pages{Logo: "/app/static/logo.svg", CSS: `@import "/app/static/brand.css";`},
	}
}

// routes is in docs/sign-in.md.
func (a *app) routes(router chi.Router) {
	router.Handle("/app/mcp", a.srv.Protect(a.mcpHandler())) // no session
	router.Group(func(router chi.Router) {
		router.Use(a.sessions.LoadAndSave) // loads a session, and demands none
		for _, route := range a.srv.Routes() {
			router.Method(route.Method, route.Path, route.Handler)
		}
		router.Group(func(router chi.Router) {
			router.Use(http.NewCrossOriginProtection().Handler)
			router.Get("/app/login", a.showLogin)
			router.Post("/app/login", a.logIn)
			router.With(a.requireLogin).Get("/app/settings", a.showSettings)
			router.With(a.requireLogin).Post("/app/settings", a.disconnect)
		})
	})
}

func (a *app) Authenticate(w http.ResponseWriter, r *http.Request, in oauthmcp.SignIn) (oauthmcp.User, error) {
	user := a.sessions.GetString(r.Context(), "user")
	if user == "" || in.Fresh {
		http.Redirect(w, r, "/app/login?next="+url.QueryEscape(in.ReturnTo), http.StatusSeeOther)
		return oauthmcp.User{}, oauthmcp.ErrSignInStarted
	}
	signedInAt := time.UnixMicro(a.sessions.GetInt64(r.Context(), "signedInAt"))
	return oauthmcp.User{Subject: user, SignedInAt: signedInAt}, nil
}

// handler is the whole product. Its middleware sets policy on every response.
func (a *app) handler(policy string) http.Handler {
	router := chi.NewRouter()
	router.Use(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", policy)
			next.ServeHTTP(w, r)
		})
	})
	static, _ := fs.Sub(files, "testdata/static") // the name is valid
	router.Handle("/app/static/*", http.StripPrefix("/app/static", http.FileServerFS(static)))
	a.routes(router)
	return router
}

func (a *app) mcpHandler() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "notes", Version: "1"}, nil)
	for _, name := range []string{"whoami", "add_note", "delete_note"} {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
			p, _ := oauthmcp.FromContext(ctx)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: name + " as " + p.Subject}}}, nil, nil
		})
	}
	return gosdk.Handler(a.srv, server, nil)
}

func (a *app) showLogin(w http.ResponseWriter, _ *http.Request) {
	_ = templates.ExecuteTemplate(w, "login.html", nil)
}

// logIn believes any name.
func (a *app) logIn(w http.ResponseWriter, r *http.Request) {
	next := r.URL.Query().Get("next")
	if !strings.HasPrefix(next, a.srv.Issuer()+"/") {
		next = "/app/settings"
	}
	if err := a.sessions.RenewToken(r.Context()); err != nil {
		http.Error(w, "Please try again.", http.StatusServiceUnavailable)
		return
	}
	a.sessions.Put(r.Context(), "user", r.PostFormValue("user"))
	a.sessions.Put(r.Context(), "signedInAt", time.Now().UnixMicro())
	http.Redirect(w, r, next, http.StatusSeeOther)
}

func (a *app) requireLogin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !a.sessions.Exists(r.Context(), "user") {
			http.Redirect(w, r, "/app/login", http.StatusSeeOther)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (a *app) owner(r *http.Request) oauthmcp.Selector {
	return oauthmcp.Selector{Subject: a.sessions.GetString(r.Context(), "user")}
}

func (a *app) showSettings(w http.ResponseWriter, r *http.Request) {
	list, err := a.srv.ListConnections(r.Context(), a.owner(r), r.Header.Get("Accept-Language"))
	if err != nil {
		http.Error(w, "Please try again.", http.StatusServiceUnavailable)
		return
	}
	_ = templates.ExecuteTemplate(w, "settings.html", list)
}

func (a *app) disconnect(w http.ResponseWriter, r *http.Request) {
	if err := a.srv.Disconnect(r.Context(), a.owner(r), r.PostFormValue("id")); err != nil {
		http.Error(w, "Please try again.", http.StatusServiceUnavailable)
		return
	}
	http.Redirect(w, r, "/app/settings", http.StatusSeeOther)
}
