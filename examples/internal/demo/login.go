// Package demo has what the example servers share: a login without a password, the tool whoami,
// and the running of a server.
package demo

import (
	"crypto/hmac"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// Login is an oauthmcp.AccountSwitcher, and the handler of its form. It asks for a name and no
// password, so it must never face a network. A real host reads its own session here.
type Login struct {
	// Issuer is the server's URL. The form is at its "/login".
	Issuer string
	// Key signs the cookie, so that it works on every replica.
	Key oauthmcp.Key
	// Provider, if set, is the ID of a provider that the form offers too.
	Provider string
}

const cookieName = "demo_login"

// reservedPrefix matches what an oauthmcp.User's Subject must not begin with.
var reservedPrefix = regexp.MustCompile(`^(client|provider|tenant):`)

// Authenticate returns the cookie's user, or sends the browser to the form.
func (l Login) Authenticate(w http.ResponseWriter, r *http.Request, in oauthmcp.SignIn) (oauthmcp.User, error) {
	user, ok := l.session(r)
	switch {
	case ok && user.Subject == "" && l.Provider != "":
		return user, oauthmcp.UseProvider(l.Provider)
	case ok && user.Subject != "" && !in.Fresh:
		return user, nil
	}
	return oauthmcp.User{}, l.SwitchAccount(w, r, in)
}

// SwitchAccount sends the browser to the form. The session lasts until another begins.
func (l Login) SwitchAccount(w http.ResponseWriter, r *http.Request, in oauthmcp.SignIn) error {
	http.Redirect(w, r, l.path()+"?"+url.Values{"return_to": {in.ReturnTo}, "lang": {in.Language}}.Encode(), http.StatusSeeOther)
	return oauthmcp.ErrSignInStarted
}

// Mount adds the form to mux.
func (l Login) Mount(mux *http.ServeMux) {
	mux.HandleFunc("GET "+l.path(), func(w http.ResponseWriter, r *http.Request) { l.showForm(w, r, http.StatusOK, "") })
	mux.Handle("POST "+l.path(), http.NewCrossOriginProtection().Handler(http.HandlerFunc(l.signIn)))
}

func (l Login) path() string {
	u, _ := url.Parse(l.Issuer) // oauthmcp.New has checked it
	return strings.TrimRight(u.Path, "/") + "/login"
}

// showForm shows the text whose key is problem too, unless that is empty.
func (l Login) showForm(w http.ResponseWriter, r *http.Request, status int, problem string) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'")
	w.WriteHeader(status)
	language := r.FormValue("lang")
	if texts[language] == nil {
		language = "en"
	}
	_ = form.Execute(w, struct {
		Action, ReturnTo, Provider, Language, Problem string
		Text                                          map[string]string
	}{l.path(), r.FormValue("return_to"), l.Provider, language, texts[language][problem], texts[language]})
}

func (l Login) signIn(w http.ResponseWriter, r *http.Request) {
	user, returnTo := strings.TrimSpace(r.FormValue("user")), r.FormValue("return_to")
	if !strings.HasPrefix(returnTo, strings.TrimRight(l.Issuer, "/")+"/") {
		l.showForm(w, r, http.StatusBadRequest, "no_request")
		return
	}
	named := user != "" || r.FormValue("provider") != "" // a session without a name stands for the provider
	if !named || len(user) > 200 || !utf8.ValidString(user) {
		l.showForm(w, r, http.StatusBadRequest, "bad_name")
		return
	}
	if reservedPrefix.MatchString(user) {
		l.showForm(w, r, http.StatusBadRequest, "reserved_name")
		return
	}
	value := fmt.Sprintf("%d.%s", time.Now().UnixMicro(), base64.RawURLEncoding.EncodeToString([]byte(user)))
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: l.sign(value) + "." + value, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
	http.Redirect(w, r, returnTo, http.StatusSeeOther)
}

func (l Login) session(r *http.Request) (oauthmcp.User, bool) {
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return oauthmcp.User{}, false
	}
	signature, value, _ := strings.Cut(cookie.Value, ".")
	if !hmac.Equal([]byte(signature), []byte(l.sign(value))) {
		return oauthmcp.User{}, false
	}
	at, encoded, _ := strings.Cut(value, ".")
	micros, _ := strconv.ParseInt(at, 10, 64) // both parts are signed
	name, _ := base64.RawURLEncoding.DecodeString(encoded)
	return oauthmcp.User{Subject: string(name), SignedInAt: time.UnixMicro(micros)}, true
}

func (l Login) sign(value string) string {
	mac := hmac.New(sha256.New, l.Key[:])
	fmt.Fprintf(mac, "demo login %s %s", l.Issuer, value)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

var (
	//go:embed login.html
	formHTML string
	form     = template.Must(template.New("login").Parse(formHTML))

	//go:embed login.json
	textsJSON []byte
	// texts are by language, and then by key.
	texts = func() (texts map[string]map[string]string) {
		if err := json.Unmarshal(textsJSON, &texts); err != nil {
			panic(err)
		}
		return texts
	}()
)
