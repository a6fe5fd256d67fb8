package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

// anonymousFloods sends each kind at ten times capacity, while customers use half of it.
func anonymousFloods(r *run) error {
	s, err := r.startFarFromStore()
	if err != nil {
		return err
	}
	customers, err := s.signInAll(r.size(workers))
	if err != nil {
		return err
	}
	slowHost, err := r.serveSlowHost()
	if err != nil {
		return err
	}
	verifier := oauth2.GenerateVerifier()
	consent, cookie, err := s.consentForm(authorizePath(customers[0].ClientID, verifier))
	if err != nil {
		return err
	}
	cut, err := r.openStreams(customers, 4)
	if err != nil {
		return err
	}
	peak := capacity(customers, r.period()/2)

	for _, flood := range []struct {
		name string
		send func(i int) answer
	}{
		{"registrations", func(i int) answer { return s.register(fmt.Sprint("Stranger ", i)) }},
		{"unknown clients", func(i int) answer {
			id := fmt.Sprint("unknown-", i)
			if i%2 == 0 {
				return s.send(http.MethodGet, authorizePath(id, verifier), "")
			}
			stranger := customer{server: s, ClientID: id}
			return stranger.post("token", url.Values{"grant_type": {"refresh_token"}, "refresh_token": {"junk"}, "client_secret": {"a guess"}})
		}},
		{"slow document hosts", func(i int) answer {
			return s.send(http.MethodGet, authorizePath(fmt.Sprintf("https://%s/%d.json", slowHost, i), verifier), "")
		}},
		{"consent posts", func(int) answer {
			return s.send(http.MethodPost, "/oauth/authorize", consent, "Content-Type", formType, "Cookie", cookie)
		}},
	} {
		var strangers, calls tally
		var loads sync.WaitGroup
		loads.Go(func() { strangers = offer(r.size(10*peak), r.period(), flood.send) })
		loads.Go(func() { calls = offerCalls(customers, peak/2, r.period()) })
		loads.Wait()
		r.report(fmt.Sprintf("A flood of %s, %.0f a second", flood.name, float64(len(strangers.answers))/strangers.sending.Seconds()),
			fmt.Sprintf("%.1f%% of signed-in calls served, 99%% within %v; %d streams cut; strangers got %s",
				calls.percentServed(), percentile(calls.answers, 99), cut.Load(), strangers.statuses()),
			"99% served; none cut", calls.percentServed() >= 99 && cut.Load() == 0)
	}
	return nil
}

// serveSlowHost accepts connections, and never answers the TLS handshake.
func (r *run) serveSlowHost() (address string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	r.atEnd(listener.Close)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(io.Discard, conn)
			}()
		}
	}()
	return listener.Addr().String(), nil
}

// consentForm returns what a browser would send to allow a request.
func (s *server) consentForm(path string) (form, cookie string, err error) {
	page, err := oauthmcptest.NewBrowser().Open(s.url + path)
	if err != nil {
		return "", "", err
	}
	page.Fields.Set("decision", "allow")
	form = page.Fields.Encode()
	cookie, _, _ = strings.Cut(page.Header.Get("Set-Cookie"), ";")
	allowed := s.send(http.MethodPost, "/oauth/authorize", form, "Content-Type", formType, "Cookie", cookie)
	return form, cookie, allowed.want(http.StatusSeeOther, "consent")
}
