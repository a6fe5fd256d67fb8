package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"runtime"
	"strconv"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/issuer"
)

// signIn sends the person to the server's authorization page, and waits for their browser to
// come back to a port on this machine: a loopback redirect (RFC 8252, section 7.3).
func signIn(ctx context.Context, o options, open func(url string)) (*issuer.Session, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	client := &issuer.Client{Name: "Example client", DocumentURL: o.documentURL, RedirectURL: "http://" + listener.Addr().String() + "/callback"}
	server, err := client.Discover(ctx, o.mcpURL)
	if err != nil {
		return nil, err
	}
	flow, err := client.Begin(ctx, server, o.scopes...)
	if err != nil {
		return nil, err
	}

	address, err := url.Parse(flow.URL())
	if err != nil {
		return nil, err
	}
	callbacks := make(chan url.Values, 1)
	receiver := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: receive(address.Query().Get("state"), callbacks)}
	go func() { _ = receiver.Serve(listener) }()
	defer receiver.Close()

	open(flow.URL())
	select {
	case callback := <-callbacks:
		return flow.Finish(ctx, callback)
	case <-ctx.Done():
		return nil, errors.New("interrupted")
	}
}

// receive passes on the first callback of this sign-in. Any web page can reach the port, so a
// request without its state parameter must not end the wait.
func receive(state string, callbacks chan<- url.Values) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/callback" || r.URL.Query().Get("state") != state {
			http.NotFound(w, r)
			return
		}
		// The whole answer goes out first, because the server closes once it has the callback.
		const answer = "You can close this tab, and return to the terminal.\n"
		w.Header().Set("Content-Length", strconv.Itoa(len(answer)))
		fmt.Fprint(w, answer)
		_ = http.NewResponseController(w).Flush()
		select {
		case callbacks <- r.URL.Query():
		default:
		}
	}
}

func openBrowser(address string) {
	log.Printf("To sign in, open %s", address)
	cmd := exec.Command("xdg-open", address)
	switch runtime.GOOS {
	case "darwin":
		cmd = exec.Command("open", address)
	case "windows":
		cmd = exec.Command("rundll32", "url.dll,FileProtocolHandler", address)
	}
	go func() { _ = cmd.Run() }() // if it fails, the person has the address
}
