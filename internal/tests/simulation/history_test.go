package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/storage"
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

	idJAG kind = "ID-JAG"
	// stream is the time for which a request that the guard has let in stays open.
	stream kind = "stream"

	globalBySubject kind = "global revocation by subject"
	globalByEmail   kind = "global revocation by email"
	globalByID      kind = "global revocation by SCIM id"
	logout          kind = "back-channel logout"
	revokePerson    kind = "revoke person"
	revokeTenant    kind = "revoke tenant"

	createUser kind = "SCIM creation"
	deactivate kind = "SCIM deactivation"
	activate   kind = "SCIM activation"
	deleteUser kind = "SCIM deletion"

	// These happen elsewhere, and the server is not told.
	remove kind = "removal at the provider"
	lapse  kind = "contract lapses"
	renew  kind = "contract renewed"
)

// A flaw is something wrong with a request, other than its credential.
type flaw string

const (
	wrongClient   flaw = "wrong client"
	wrongVerifier flaw = "wrong verifier"
	wrongKey      flaw = "wrong DPoP key"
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

// A person is one of the host's own users, or has an account at an organization's provider.
// Every organization has people of the same names.
type person struct {
	org  org
	name string
}

// A credential is a code, a token or an assertion.
type credential struct {
	text       string
	generation int64
	expiresAt  time.Time
}

// A grant is an approval, and all that its client has been handed.
type grant struct {
	id       string
	approval *op
	// parent is set for a grant that came from an exchange.
	parent          *grant
	code            credential
	access, refresh []credential
}

func (g *grant) throughProvider() bool { return g.approval.kind == approve && g.approval.org != "" }

// An op is one request and its answer. Its goroutine and the scheduler take turns with it.
type op struct {
	run     *run
	number  int
	kind    kind
	flaw    flaw
	replica replica
	person
	client string
	// secondIssuer is set if the op's JWT is from the other of its tenant's two identity providers.
	secondIssuer bool
	// binding is set in an approval.
	binding binding
	// signedInAt is zero if the host does not know it.
	signedInAt time.Time
	grant      *grant
	presented  credential
	// An MCP request may run a tool that uses the upstream token, or stay open as a stream.
	usesUpstream bool
	stream       *op
	// hangUp is closed to end a stream from the client's side.
	hangUp chan struct{}
	// session is what an approval has begun at the provider.
	session *session
	machineOp
	// device is set in the device flow, whose approval hands out no code that names its grant. So
	// created is the last grant that the op has stored.
	device  *device
	created storage.Grant

	// A call that has timed out, or one in the background, can land after the end, but not after
	// the op has settled.
	begin, end, settled moment
	// raised is when the store took each of the op's cutoffs.
	raised []moment
	// calls counts those that the scheduler has seen.
	calls   int
	faulted bool
	// metOutage is the party that was down when the op called it.
	metOutage         party
	refreshedUpstream bool

	done                  bool
	answer                answer
	detail                string
	code, access, refresh credential
}

func (o *op) before(p *op) bool { return o.end.step < p.begin.step }
func (o *op) overlaps(p *op) bool {
	return o.begin.step <= p.settled.step && p.begin.step <= o.settled.step
}

func (o *op) String() string {
	what := fmt.Sprint(o.org, " ", o.name, " ", o.client)
	if o.grant != nil && o.grant.approval != o {
		what = fmt.Sprintf("grant #%d generation %d %s", o.grant.approval.number, o.presented.generation, o.flaw)
	}
	switch {
	case o.introspected:
		what += "by introspection"
	case o.usesUpstream:
		what += "with the upstream token"
	case o.device != nil:
		what += " on a device"
	case o.isBound():
		what += " with DPoP"
	case o.secondIssuer:
		what += " by the second issuer"
	}
	if o.run.cluster == nil { // it is a racer
		return fmt.Sprintf("#%d %s", o.number, o.kind)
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
