package browser_test

import (
	"net/http"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
)

// The person declines, tries again, and then allows the further scope that the tool needs.
func TestExampleClient(t *testing.T) {
	program, err := harness.BuildExample("client", t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	server := harness.StartServer(t, harness.ServerConfig{Flags: []string{"-demo-login"}})
	desktop, b := harness.NewSandbox(t), startChromium(t).newProfile(t)
	client := desktop.Start(program, server.Resource, "add_note", `{"text":"Hello"}`)
	openSignIn := func(n int) {
		client.Await("opening the browser", func() bool { return len(desktop.Opened()) > n })
		b.Open(desktop.Opened()[n])
	}
	wantPage := func(name, text string) {
		b.want(http.StatusOK, text)
		for _, fault := range b.inspect("client-" + name) {
			t.Errorf("%s: %s", name, fault)
		}
	}

	openSignIn(0)
	b.signIn("alice")
	b.follow(`button[value="deny"]`)
	b.click("summary")
	wantPage("declined", "Access was not given")
	b.follow(`button[value="retry"]`)
	b.follow(allow)
	wantPage("signed-in", "You are signed in")

	openSignIn(1)
	b.want(http.StatusOK, "Add notes")
	b.follow(allow)
	client.Expect(`\{"text":"Hello"\}`)
	client.Wait()
}
