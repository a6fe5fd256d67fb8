package upstream_test

import (
	"fmt"
	"log"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
)

// These settings are for a provider that strays from the standards. Most need none of them.
func ExampleOIDCConfig() {
	sso, err := upstream.OIDC(upstream.OIDCConfig{
		ID: "sso", Issuer: "https://sso.example.com", ClientID: "my-client-id", ClientSecret: "my-client-secret",

		DiscoveryURL:       "https://sso.example.com/v2/.well-known/openid-configuration",
		ForceOfflineAccess: true, // it needs that scope, and does not list it
		DisableGroupsScope: true, // it lists that scope, and refuses it
		InvalidGrantErrors: []string{"session_revoked"},
		ImpliedScopes:      map[string][]string{"files": {"files.read"}},
		TokenLifetime:      30 * time.Minute, // its tokens come without an expiry
		ConfirmEvery:       time.Hour,
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("access at the provider is confirmed every", sso.Info().ConfirmEvery)
	// Output: access at the provider is confirmed every 1h0m0s
}

// Tools post as the app's bot, in the workspace where the person installs it.
func ExampleSlackBot() {
	bot, err := upstream.SlackBot(upstream.App{ClientID: "my-client-id", ClientSecret: "my-client-secret", Scopes: []string{"chat:write"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(bot.Info().ID)
	// Output: slack-bot
}
