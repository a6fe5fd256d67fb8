package faults

import (
	"cmp"
	"errors"
	"html"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

// A flow is one request, and what leads up to it.
type flow struct {
	name    string
	prepare func(w *world) attempt
	// refusal is the error that the request deserves, or empty if it is good.
	refusal string
	// survives lists the calls, besides Audit, that a good request can do without.
	survives   []string
	exceptions []exception
}

// denied returns the flow with one callback saying no to its request.
func (f flow) denied(callback, refusal string) flow {
	return flow{name: f.name + " denied by " + callback, refusal: refusal, prepare: func(w *world) attempt {
		a := f.prepare(w)
		w.denies = callback
		return attempt{send: a.send, startOver: func() { w.denies = ""; a.startOver() }}
	}}
}

type attempt struct {
	send func() result
	// check, if set, looks at the effects once the request has had its due answer.
	check func(result)
	// startOver is what a client does after an exception. It checks its own effects.
	startOver func()
}

// Answers are "yes", "don't know", or else the ID of a refusal.
const (
	yes      = "yes"
	dontKnow = "don't know"
)

type result struct {
	*testkit.Response
	page   *oauthmcptest.Page
	answer string
	wait   time.Duration
	// tryAgain, if set, replaces sending the request again.
	tryAgain func() result
}

func (w *world) answered(r *testkit.Response) result {
	switch {
	case r.Status == http.StatusServiceUnavailable:
		seconds, err := strconv.Atoi(r.Header.Get("Retry-After"))
		if err != nil || r.AccessToken != "" {
			w.T.Errorf("a 503 has no Retry-After, or has a token: %s", r.Body)
		}
		return result{Response: r, answer: dontKnow, wait: time.Duration(seconds) * time.Second}
	case r.Status >= 400 || r.Error != "":
		return result{Response: r, answer: cmp.Or(r.ErrorID(), strconv.Itoa(r.Status))}
	}
	return result{Response: r, answer: yes}
}

var tryAgainLink = regexp.MustCompile(`href="([^"]*)">Try again<`)

// shown is what a person makes of a page. They retry only by its own "Try again".
func (w *world) shown(b *oauthmcptest.Browser, page *oauthmcptest.Page) result {
	r := w.answered(w.Seen(page))
	r.page, r.tryAgain = page, func() result {
		if link := tryAgainLink.FindStringSubmatch(page.Body); link != nil {
			return w.shown(b, w.Open(b, testkit.Issuer+html.UnescapeString(link[1])))
		}
		return w.shown(b, w.Submit(page, "", ""))
	}
	return r
}

// returned is what a host makes of an error from the Go API.
func returned(err error) result {
	switch {
	case err == nil:
		return result{answer: yes}
	case errors.Is(err, oauthmcp.ErrDenied):
		return result{answer: "ErrDenied"}
	}
	return result{answer: dontKnow, wait: 30 * time.Second}
}

func sweep(t *testing.T, flows ...flow) {
	for _, f := range flows {
		t.Run(f.name, func(t *testing.T) {
			calls := f.run(t, nil, nil)
			t.Log(calls)
			if len(calls) == 0 {
				t.Fatal("the flow makes no call")
			}
			met := map[string]bool{}
			for index, call := range calls {
				for _, mode := range modes {
					if mode.panics && isRemote(call) {
						continue
					}
					fault := &fault{mode, calls, index}
					t.Run(fault.String(), func(t *testing.T) { f.run(t, fault, met) })
				}
			}
			for _, e := range f.exceptions {
				if !met[e.name] {
					t.Errorf("no fault leads to the exception %q", e.name)
				}
			}
		})
	}
}

// run takes the flow through a new world with one fault, or none, and returns the request's calls.
func (f flow) run(t *testing.T, fault *fault, met map[string]bool) (calls []string) {
	synctest.Test(t, func(t *testing.T) {
		defer time.Sleep(time.Hour) // for calls that were abandoned
		w := newWorld(t)
		a := f.prepare(w)
		w.restart()

		var r result
		calls = w.during(fault, func() { r = a.send() })
		want := cmp.Or(f.refusal, yes)
		if fault != nil {
			if len(calls) <= fault.index || calls[fault.index] != fault.call() {
				t.Fatalf("the fault was not reached: the calls were %v", calls)
			}
			if r.answer == yes && !f.maySurvive(*fault) {
				t.Fatal("the request succeeded without an answer to that call")
			}
		}
		retried := fault != nil && r.answer == dontKnow
		if retried {
			time.Sleep(r.wait)
			if r.tryAgain != nil {
				r = r.tryAgain()
			} else {
				r = a.send()
			}
		}
		for _, e := range f.exceptions {
			if fault != nil && e.applies(*fault) {
				if !retried && e.name != documentAfterCallback.name {
					t.Fatalf("the first try got %q: the exception is only for the retry", r.answer)
				}
				met[e.name], want, a.check = true, e.answer, func(result) { a.startOver() }
			}
		}
		if r.answer != want {
			t.Fatalf("it ended in %q, want %q; its first try called %v", r.answer, want, calls)
		}
		if a.check != nil {
			a.check(r)
		}
	})
	return calls
}

func (f flow) maySurvive(fault fault) bool {
	readBack := fault.lands && !fault.lasts && (fault.call() == "ConsumeCode" || fault.call() == "SetMark")
	return readBack || fault.call() == "Audit" || slices.Contains(f.survives, fault.call())
}
