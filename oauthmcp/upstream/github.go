package upstream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

const (
	githubIssuer = "https://github.com/login/oauth"
	githubAPI    = "https://api.github.com"

	githubBadCode         = "bad_verification_code"
	githubUnverifiedEmail = "unverified_user_email"
)

// GitHub returns a provider, with the ID "github", for an OAuth app or a GitHub App
// on github.com. It always asks for the scope user:email. It needs Config.Accounts, and its API
// is at api.github.com and uploads.github.com.
//
// The Issuer is https://github.com/login/oauth and the Subject is the account's number.
// Claims is GitHub's record of the user, whose "login" can pass to someone else. Email
// is the primary address; a GitHub App needs the "Email addresses" permission to read it.
//
// GitHub cannot be made to ask for the password again, so a fresh sign-in only shows
// its choice of accounts.
func GitHub(app App) (oauthmcp.Provider, error) {
	app = app.preset("github", "GitHub", "user:email").withAPI(githubAPI, "https://uploads.github.com")
	var m configErrors
	m.checkPreset(app)
	if err := m.err("GitHub"); err != nil {
		return nil, err
	}
	p := newOAuthProvider(app, oauth2.Endpoint{
		AuthURL:   githubIssuer + "/authorize",
		TokenURL:  githubIssuer + "/access_token",
		AuthStyle: oauth2.AuthStyleInParams,
	}, nil)
	p.issuer, p.user, p.addParams = githubIssuer, githubUser, githubParams
	p.badCode = githubBadCode
	p.info.Public, p.info.OrganizationOptional = true, true
	return p, nil
}

func githubParams(in oauthmcp.ProviderSignIn, params map[string]string) {
	params["login"] = in.LoginHint
	if in.Fresh {
		params["prompt"] = "select_account"
	}
}

func githubUser(ctx context.Context, hc *http.Client, _ *oauth2.Token) (oauthmcp.Identity, error) {
	body, _, err := oauthclient.Get(ctx, hc, githubAPI+"/user")
	if err != nil {
		return oauthmcp.Identity{}, err
	}
	var user struct {
		ID    int64  `json:"id"`
		Login string `json:"login"`
		Name  string `json:"name"`
		Email string `json:"email"`
	}
	if json.Unmarshal(body, &user) != nil || user.ID <= 0 {
		return oauthmcp.Identity{}, errors.New("GitHub's answer is not a user with an id")
	}
	primary, err := githubPrimaryEmail(ctx, hc)
	if err != nil {
		return oauthmcp.Identity{}, err
	}
	return oauthmcp.Identity{
		Subject:       strconv.FormatInt(user.ID, 10),
		Name:          cmp.Or(user.Name, user.Login),
		Email:         cmp.Or(primary.Email, user.Email),
		EmailVerified: primary.Email != "" && primary.Verified,
		Claims:        body,
	}, nil
}

type githubEmail struct {
	Email    string `json:"email"`
	Primary  bool   `json:"primary"`
	Verified bool   `json:"verified"`
}

// githubPrimaryEmail returns the zero value if the app may not read addresses.
func githubPrimaryEmail(ctx context.Context, hc *http.Client) (githubEmail, error) {
	body, _, err := oauthclient.Get(ctx, hc, githubAPI+"/user/emails?per_page=100")
	if e, ok := errors.AsType[*oauthclient.StatusError](err); ok {
		// GitHub also answers 403 to a rate limit, which must not pass for "no address".
		limited := e.Header.Get("X-Ratelimit-Remaining") == "0" || e.Header.Get("Retry-After") != ""
		if e.Status == http.StatusNotFound || e.Status == http.StatusForbidden && !limited {
			return githubEmail{}, nil
		}
	}
	if err != nil {
		return githubEmail{}, err
	}
	var emails []githubEmail
	if json.Unmarshal(body, &emails) != nil {
		return githubEmail{}, errors.New("GitHub's answer is not a list of email addresses")
	}
	for _, email := range emails {
		if email.Primary {
			return email, nil
		}
	}
	return githubEmail{}, nil
}
