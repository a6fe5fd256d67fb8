package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

type kind string

const (
	approve       kind = "approve"
	redeem        kind = "redeem"
	refresh       kind = "refresh"
	guard         kind = "guard"
	revokeToken   kind = "revoke token"
	revokeGrant   kind = "revoke grant"
	revokeSubject kind = "revoke subject"
	revokeClient  kind = "revoke client"
)

// A flaw is something wrong with a request, other than its credential.
type flaw string

const (
	wrongClient   flaw = "wrong client"
	wrongVerifier flaw = "wrong verifier"
	unpaid        flaw = "unpaid"
)

type answer string

const (
	yes      answer = "yes"
	no       answer = "no"
	dontKnow answer = "don't know"
)

// A moment is a step of the scheduler, and the time at it. Steps count from 1.
type moment struct {
	step int
	time time.Time
}

// A credential is a code or a token.
type credential struct {
	text       string
	generation int64
	expiresAt  time.Time
}

// A grant is an approval, and all that its client has been handed.
type grant struct {
	id              string
	approval        *op
	code            credential
	access, refresh []credential
}

// An op is one request and its answer.
type op struct {
	number          int
	kind            kind
	flaw            flaw
	replica         replica
	subject, client string
	// signedInAt is zero if the host does not know it.
	signedInAt time.Time
	grant      *grant
	presented  credential

	// A write that has timed out can land after the end, but not after the op has settled.
	begin, end, settled moment
	// raised is when the store took the op's cutoff, if it did.
	raised  moment
	faulted bool

	answer                answer
	detail                string
	code, access, refresh credential

	progress
}

func (o *op) before(p *op) bool { return o.end.step < p.begin.step }
func (o *op) overlaps(p *op) bool {
	return o.begin.step <= p.settled.step && p.begin.step <= o.settled.step
}

func (o *op) String() string {
	what := o.subject + " " + o.client
	if o.grant != nil && o.kind != approve {
		what = fmt.Sprintf("grant #%d generation %d %s", o.grant.approval.number, o.presented.generation, o.flaw)
	}
	return fmt.Sprintf("#%d %s (%s) at replica %d", o.number, o.kind, strings.TrimSpace(what), o.replica.number)
}

type history []*op

func (h history) has(match func(*op) bool) bool { return slices.ContainsFunc(h, match) }

// An entry is a line of the printed history.
type entry struct {
	moment
	op           *op
	what, detail string
}

func describe(entries []entry) string {
	var b strings.Builder
	for _, e := range entries {
		fmt.Fprintf(&b, "%4d %12v  ", e.step, e.time.Sub(entries[0].time))
		switch {
		case e.op == nil:
		case e.what == "":
			fmt.Fprint(&b, e.op)
		default:
			fmt.Fprintf(&b, "  #%d ", e.op.number)
		}
		fmt.Fprintln(&b, e.what, e.detail)
	}
	return b.String()
}
