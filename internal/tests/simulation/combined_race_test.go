package simulation_test

import (
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/simulation"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
)

// A contender is a request that races with the end of its access.
type contender struct {
	what   string
	access *access
	want   func() verdict
	// send may run beside itself, so it leaves all changes to keep, which is called after a yes.
	send func(context.Context, *testkit.Server) (got answer, keep func())
	// lose, if set, is called after a no.
	lose func()
	// oneShot is set if it cannot be repeated.
	oneShot bool
}

// race has new access end while it is being obtained or used. Either may win, but once both have
// their answers, whatever the contender has got must be dead.
func (h *history) race() {
	// Its accesses are tried here, and would crowd the live ones out of later steps.
	defer func(before int) { h.accesses = slices.Concat(h.accesses[before:], h.accesses[:before]) }(len(h.accesses))
	c := pick(h, h.toRedeem, h.toRedeem, h.toRefresh, h.toMoveIn, h.toExchange, h.toAssert, h.toFetchLink, h.toLink)(h.newAccess())
	if c == nil {
		return
	}
	a := c.access
	h.pass(time.Second) // a sign-in is dated by the second
	h.contest(c, h.endingOf(a))
	h.pass(time.Second)
	if a.accessToken == "" && a.refreshToken == "" {
		h.accesses = slices.DeleteFunc(h.accesses, func(other *access) bool { return other == a })
		return
	}
	if h.inactive[a.subject] && h.chance(80) {
		h.provision(a.subject) // or the directory would hide a grant that has survived
	}
	if a.accessToken != "" {
		h.call(a)
		h.runJob(linkKey{a.subject, a.tenant()})
	}
	if a.refreshToken != "" {
		h.refresh(a)
	}
}

// contest sends the contender, sometimes twice, beside the ending, and judges each answer.
func (h *history) contest(c *contender, end ending) {
	copies, faultPercent := pick(h, 1, 1, 2), pick(h, 0, 0, 8)
	if c.oneShot {
		copies, faultPercent = 1, 0
	}
	var ended answer
	ender := h.racer(end.what, &ended, end.send)
	racers, answers, keeps := []*simulation.Racer{ender}, make([]answer, copies), make([]func(), copies)
	for i := range copies {
		racers = append(racers, h.racer(c.what, &answers[i], func(ctx context.Context, s *testkit.Server) (got answer) {
			got, keeps[i] = c.send(ctx, s)
			return got
		}))
	}
	before := c.want()
	// With a source of its own, a change in the number of calls does not change all later steps.
	h.note("a race:\n%s", simulation.Race(rand.New(rand.NewPCG(h.rand.Uint64(), 0)), faultPercent, racers...))
	h.noteVerdicts()
	h.judge(end.what, nil, allowed, ended)
	end.apply()
	h.noteVerdicts()

	after := c.want()
	for i, racer := range racers[1:] {
		want := either
		switch {
		case racer.Before(ender):
			want = before
		case ender.Before(racer), before == after:
			want = after
		case answers[i].yes:
			h.seen["race: "+c.what+" wins"]++
			h.seen["race: "+end.what+" loses"]++
		default:
			h.seen["race: "+c.what+" loses"]++
		}
		if h.judge("racing "+c.what, c.access, want, answers[i]) {
			keeps[i]()
		} else if c.lose != nil {
			c.lose()
		}
	}
}

// racer sends a request to some replica, and again after each outage.
func (h *history) racer(name string, got *answer, send func(context.Context, *testkit.Server) answer) *simulation.Racer {
	replica := pick(h, h.replicas[:]...)
	return &simulation.Racer{Name: name, Send: func(ctx context.Context) {
		for try := range 30 {
			if *got = send(ctx, withContext(ctx, replica)); !got.outage {
				return
			}
			time.Sleep(time.Duration(try/3) * time.Second)
		}
	}}
}

// withContext returns s, with ctx as the context of all its requests.
func withContext(ctx context.Context, s *testkit.Server) *testkit.Server {
	with := *s
	with.Mux = http.NewServeMux()
	for _, pattern := range []string{"/", scimPath} { // by which testkit knows SCIM's errors
		with.Mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.Mux.ServeHTTP(w, r.WithContext(ctx)) })
	}
	return &with
}

func (h *history) forTokens(what string, a *access, want func() verdict, request tokenRequest) *contender {
	return &contender{what: what, access: a, want: want, send: func(_ context.Context, s *testkit.Server) (answer, func()) {
		r := request(s)
		return answerOf(r), func() { h.keepTokens(a, r) }
	}}
}

func (h *history) forAdmission(what string, a *access, request tokenRequest) *contender {
	return h.forTokens(what, a, func() verdict { return h.admission(a) }, request)
}

func (h *history) toRedeem(a *access) *contender {
	redeem := h.approve(a)
	if redeem == nil {
		return nil
	}
	h.add(a)
	c := h.forAdmission(string(a.way), a, redeem)
	c.oneShot = true
	return c
}

func (h *history) toRefresh(a *access) *contender {
	if h.signIn(a); a.refreshToken == "" {
		return nil
	}
	return h.forAdmission("refresh", a, h.refreshRequest(a, a.key))
}

func (h *history) toMoveIn(a *access) *contender {
	h.issueOldToken(a)
	return h.forAdmission("move in", a, h.refreshRequest(a, a.key))
}

func (h *history) toExchange(parent *access) *contender {
	parent.key = nil
	if pick(h, h.signIn, h.signIn, h.presentIDJAG)(parent); parent.accessToken == "" {
		return nil
	}
	a, request := h.exchangeRequest(parent)
	h.add(a)
	return h.forAdmission("exchange", a, request)
}

func (h *history) toAssert(a *access) *contender {
	request, want := h.idJAGRequest(a)
	if want != allowed {
		return nil
	}
	h.add(a)
	return h.forAdmission("ID-JAG", a, request)
}

// connect reports whether a has got a token that works.
func (h *history) connect(a *access) bool {
	pick(h, h.signIn, h.signIn, h.presentIDJAG, h.issueOutsideToken)(a)
	return a.accessToken != "" && h.admission(a) == allowed
}

// toLink has a person on their way back from files.
func (h *history) toLink(a *access) *contender {
	if !h.connect(a) {
		return nil
	}
	key := linkKey{a.subject, a.tenant()}
	if h.links[key] != nil {
		return nil
	}
	p, _ := h.verify(a)
	_, address, _ := fetchToken(h.t.Context(), h.server, p)
	h.beginLink(a)
	browser := h.server.Browser(a.subject)
	browser.Client.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
		if next.URL.Query().Has("code") {
			return http.ErrUseLastResponse
		}
		return nil
	}
	callback := h.server.Submit(h.server.Open(browser, address), "decision", "allow").Header.Get("Location")
	return &contender{
		what: "link", access: a, oneShot: true,
		want: func() verdict {
			return h.ofLink(key, func(*link) verdict { return refusedIf(h.admission(a) != allowed, either) })
		},
		send: func(_ context.Context, s *testkit.Server) (answer, func()) {
			browser.Client.Transport = s
			page, err := browser.Open(callback)
			if err != nil {
				return answerTo(err), nil
			}
			got := answerOf(s.Seen(page))
			got.yes = page.URL.Query().Get("result") == "linked"
			return got, func() {}
		},
		lose: func() { delete(h.links, key) },
	}
}

func (h *history) toFetchLink(a *access) *contender {
	if !h.connect(a) {
		return nil
	}
	h.useLink(a)
	p, ok := h.verify(a)
	key := linkKey{a.subject, a.tenant()}
	l := h.links[key]
	if !ok || l == nil {
		return nil
	}
	return &contender{
		what: "fetch link", access: a,
		want: func() verdict { return h.ofLink(key, func(*link) verdict { return h.admission(a) }) },
		send: func(ctx context.Context, s *testkit.Server) (answer, func()) {
			token, _, got := fetchToken(ctx, s, p)
			return got, func() { h.checkAccount(l, token) }
		},
	}
}
