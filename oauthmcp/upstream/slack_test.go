package upstream_test

import (
	"testing"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
)

const (
	slackToken = "https://slack.com/api/oauth.v2.access"
	slackTest  = "https://slack.com/api/auth.test"
)

// newSlack answers with a bot's token on top, the person's in authed_user, or both.
func newSlack(bot, person bool) *fake {
	user := object{"id": "U1"}
	answer := object{"ok": true, "authed_user": user, "team": object{"id": "T1", "name": "Acme"}, "enterprise": nil}
	if bot {
		answer["access_token"], answer["token_type"], answer["scope"] = "xoxb", "bot", "commands"
		answer["refresh_token"], answer["expires_in"] = "xoxe-bot", 43200
	}
	if person {
		user["access_token"], user["token_type"], user["scope"] = "xoxp", "user", "chat:write,search:read"
	}
	f := newFake("https://slack.com")
	f.tokenURL = slackToken
	f.routes[slackToken] = reply(200, answer)
	f.routes[slackTest] = reply(200, object{"ok": true, "user": "alice", "user_id": "U1"})
	return f
}

func TestSlackKeepsThePersonsToken(t *testing.T) {
	for _, withBot := range []bool{true, false} {
		f := newSlack(withBot, true)
		for _, p := range []oauthmcp.Provider{expect.Value(upstream.Slack(f.app("chat:write"))), expect.Value(upstream.OAuth(f.plainConfig()))} {
			got := identify(t, p, approval(), yes, "").Token
			if got.AccessToken != "xoxp" || got.Type() != "Bearer" || got.Extra("scope") != "chat:write,search:read" ||
				got.RefreshToken != "" || !got.Expiry.IsZero() {
				t.Errorf("%s, with a bot %t: got %+v", p.Info().ID, withBot, got)
			}
		}
		if got := f.received(slackTest)[0].Header.Get("Authorization"); got != "Bearer xoxp" {
			t.Errorf("Authorization: %q", got)
		}
	}
}

func TestSlackKeepsTheBotsTokenOnlyIfAsked(t *testing.T) {
	for _, withPerson := range []bool{true, false} {
		f := newSlack(true, withPerson)
		plain := f.plainConfig()
		plain.BotToken = true
		for _, p := range []oauthmcp.Provider{expect.Value(upstream.SlackBot(f.app("commands"))), expect.Value(upstream.OAuth(plain))} {
			if got := identify(t, p, approval(), yes, "").Token; got.AccessToken != "xoxb" || got.Type() != "Bearer" || got.RefreshToken != "xoxe-bot" {
				t.Errorf("%s: got %+v", p.Info().ID, got)
			}
		}
	}
	identify(t, expect.Value(upstream.OAuth(newSlack(true, false).plainConfig())), approval(), outage, "set BotToken")
}

func TestSlackSignIn(t *testing.T) {
	f := newSlack(true, true)
	person, bot := expect.Value(upstream.Slack(f.app("chat:write", "search:read"))), expect.Value(upstream.SlackBot(f.app("commands", "chat:write")))
	if q := signInQuery(t, person, signIn); q.Get("user_scope") != "chat:write,search:read" || q.Has("scope") {
		t.Errorf("query: %v", q)
	}
	if q := signInQuery(t, bot, signIn); q.Get("scope") != "commands,chat:write" || q.Has("user_scope") {
		t.Errorf("the bot's query: %v", q)
	}
	for p, name := range map[oauthmcp.Provider]string{person: "alice", bot: ""} {
		if got := identify(t, p, approval(), yes, ""); got.Issuer != "https://slack.com" || got.Subject != "T1:U1" || got.Organization != "T1" || got.Name != name {
			t.Errorf("got %+v", got)
		}
	}

	f.routes[slackTest] = reply(200, object{"ok": false, "error": "ratelimited"})
	identify(t, person, approval(), outage, "auth.test")
	f.routes[slackToken] = reply(200, object{"ok": true, "authed_user": object{"access_token": accessToken}})
	identify(t, person, approval(), outage, "names no user")
	for code, want := range map[string]answer{"invalid_code": bad, "code_already_used": bad, "bad_client_secret": outage} {
		f.routes[slackToken] = reply(200, object{"ok": false, "error": code})
		identify(t, person, approval(), want, code)
	}
	_, err := upstream.Slack(f.app())
	wantAnswer(t, err, outage, "Scopes is empty")
}

func TestSlackRefreshAnswersAreFlat(t *testing.T) {
	f := newSlack(false, true)
	f.routes[slackToken] = reply(200, object{"ok": true, "access_token": "xoxp-2", "refresh_token": "xoxe-2", "token_type": "user", "expires_in": 43200})
	got, err := expect.Value(upstream.Slack(f.app("chat:write"))).Refresh(t.Context(), &oauth2.Token{RefreshToken: refreshToken})
	if err != nil || got.AccessToken != "xoxp-2" || got.RefreshToken != "xoxe-2" || got.Type() != "Bearer" || got.Expiry.IsZero() {
		t.Errorf("got %+v, %v", got, err)
	}
}
