package outside

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/bounded"
	"github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
	"github.com/gooauthmcp/go-oauthmcp/internal/strictjson"
)

const maxResponseSize = 64 << 10

// An Introspector is this server's registration at an introspection endpoint.
type Introspector struct {
	Endpoint               string
	ClientID, ClientSecret string
	// SecretInBody is client_secret_post, in place of client_secret_basic.
	SecretInBody bool
	// Transport is used without a client, so no redirect can lead a token elsewhere.
	Transport http.RoundTripper
	Timeout   time.Duration
}

// introspect asks the issuer about a token, and checks the answer as if it were a JWT's claims:
// active says only that the token is good somewhere, for something (RFC 7662 §4).
func (i *Issuer) introspect(ctx context.Context, raw string, res *resource.Resource) (*Token, error) {
	answer, err := i.askAbout(ctx, raw)
	if err != nil {
		return nil, err
	}
	if !isTrue(member(answer, "active")) {
		return nil, catalog.InvalidToken.Withf("Its issuer says that it is not active.")
	}
	t, err := i.read(answer, res)
	if err != nil {
		return nil, err
	}
	if !i.describesAccessToken(answer, t.DPoPKey != "") {
		return nil, catalog.InvalidToken.Withf("Its issuer does not say that it is a bearer access token.")
	}
	return t, nil
}

// askAbout is [Introspector.ask], within its time limit.
func (i *Issuer) askAbout(ctx context.Context, raw string) (strictjson.Value, error) {
	answer, err := call.Ask(ctx, observe.Introspection, i.Introspector.Timeout, func(ctx context.Context) (strictjson.Value, error) {
		return i.Introspector.ask(ctx, raw)
	})
	if err != nil {
		return nil, fmt.Errorf("introspection at %s: %w", i.ID, err)
	}
	return answer, nil
}

// describesAccessToken tells an access token from a refresh token, which is active too. Most
// servers give that no token_type or another one, and some a token_use.
func (i *Issuer) describesAccessToken(answer strictjson.Value, isBound bool) bool {
	if strings.HasPrefix(member(answer, "token_use").Text(), "refresh") {
		return false
	}
	if kind := strings.ToLower(member(answer, "token_type").Text()); kind != "" {
		return kind == "bearer" || kind == "access_token" || (kind == "dpop" && isBound) // RFC 9449 §6.2
	}
	// These two mark a JWT, but are in the response for every kind of token (RFC 7662 §2.2).
	return i.Mapping.hasMarker(answer, "scope", "client_id")
}

// ask returns the introspection response (RFC 7662 §2). Any other answer is an error, a 401 too:
// that is about this server's credentials, and not about the token.
func (in *Introspector) ask(ctx context.Context, raw string) (strictjson.Value, error) {
	req, err := in.newRequest(ctx, raw)
	if err != nil {
		return nil, err
	}
	resp, err := in.Transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	refusesClient := resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusBadRequest
	if refusesClient && !in.SecretInBody && oauthclient.IsAmbiguousInBasic(in.ClientID, in.ClientSecret) {
		return nil, fmt.Errorf("the endpoint answered with status %d; the client's ID or secret has characters that some servers "+
			"misread in HTTP Basic: set Introspection.AuthStyle to oauth2.AuthStyleInParams, or use a secret of letters and digits", resp.StatusCode)
	}
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the endpoint answered with status %d", resp.StatusCode)
	}
	body, err := bounded.ReadAll(resp.Body, maxResponseSize)
	if err != nil {
		return nil, fmt.Errorf("reading an answer of at most %d KiB: %w", maxResponseSize>>10, err)
	}
	body = strictjson.TrimBOM(body)
	var answer struct {
		Active *bool `json:"active"`
	}
	if err := strictjson.Unmarshal(body, &answer); err != nil || answer.Active == nil {
		return nil, errors.New("the answer is not a JSON object with each member once and a boolean active")
	}
	return strictjson.Parse(body)
}

func (in *Introspector) newRequest(ctx context.Context, raw string) (*http.Request, error) {
	form := url.Values{"token": {raw}, "token_type_hint": {"access_token"}}
	if in.SecretInBody {
		form.Set("client_id", in.ClientID)
		form.Set("client_secret", in.ClientSecret)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, in.Endpoint, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	if !in.SecretInBody {
		req.SetBasicAuth(url.QueryEscape(in.ClientID), url.QueryEscape(in.ClientSecret)) // RFC 6749 §2.3.1
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Header.Set("Accept", "application/json")
	// Asking changes nothing, so net/http may ask again if a kept connection has just been closed.
	// A nil value is not sent.
	req.Header["Idempotency-Key"] = nil
	return req, nil
}
