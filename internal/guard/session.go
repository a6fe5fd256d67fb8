package guard

import (
	"crypto/subtle"
	"encoding/base64"
	"encoding/binary"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/seal"
)

// SessionHeader carries the session ID of MCP's Streamable HTTP transport.
const SessionHeader = "Mcp-Session-Id"

// firstSessionlessVersion is the MCP revision that removed sessions.
const firstSessionlessVersion = "2026-07-28"

// An Owner is whose a session or a task is. It has no client or grant, so it lasts through a
// step-up. An anonymous owner has only a Resource.
type Owner struct{ Subject, Tenant, Workspace, Resource string }

// OwnerOf returns the owner of what p makes.
func OwnerOf(p *admit.Principal) Owner {
	o := Owner{p.Subject, p.Tenant, p.Workspace, p.ResourceURL}
	if p.Resource != nil && p.Resource.IsResolved() { // its URL may have been another customer's
		o.Resource = p.Resource.ID
	}
	return o
}

// A sessionTag binds a session ID to its owner. The client gets the MCP server's ID, a dot and
// the tag, and the server gets its own ID back. So any replica can check an ID with no lookup.
//
//	key ID (4) | opened at, in Unix seconds (4) | MAC (16)
type sessionTag [24]byte

const tagTimeAt, tagMACAt = 4, 8

func (t sessionTag) openedAt() uint32 { return binary.BigEndian.Uint32(t[tagTimeAt:]) }

// sessionMAC reports false if the tag's key is not in the ring.
func (g *Guard) sessionMAC(t sessionTag, id string, o Owner) (mac [len(sessionTag{}) - tagMACAt]byte, ok bool) {
	// No token begins like this, so neither kind of MAC can stand in for the other.
	message := append(append(make([]byte, 0, 512), "MCP session"...), t[:tagMACAt]...)
	for _, field := range [...]string{id, o.Subject, o.Tenant, o.Workspace, o.Resource} {
		message = append(binary.AppendUvarint(message, uint64(len(field))), field...)
	}
	sum, ok := g.Keys.MAC(seal.KeyID(t[:]), message)
	copy(mac[:], sum[:])
	return mac, ok
}

// bindSession returns the form of the server's session ID that only its owner can use.
func (g *Guard) bindSession(id string, o Owner) string {
	var t sessionTag
	key := g.Keys.Current()
	copy(t[:], key[:])
	binary.BigEndian.PutUint32(t[tagTimeAt:], uint32(time.Now().Unix()))
	mac, _ := g.sessionMAC(t, id, o)
	copy(t[tagMACAt:], mac[:])
	return id + "." + base64.RawURLEncoding.EncodeToString(t[:])
}

// A session is a bound session ID, taken apart.
type session struct {
	// bound is what the client holds, and id what the MCP server knows.
	bound, id string
	tag       sessionTag
}

func parseSession(bound string) (s session, ok bool) {
	dot := strings.LastIndexByte(bound, '.')
	text := bound[dot+1:]
	if dot < 1 || len(text) != base64.RawURLEncoding.EncodedLen(len(s.tag)) {
		return session{}, false
	}
	n, err := base64.RawURLEncoding.Decode(s.tag[:], []byte(text))
	s.bound, s.id = bound, bound[:dot]
	return s, err == nil && n == len(s.tag)
}

// openSession checks that a bound ID is the caller's, or was opened without a sign-in.
func (g *Guard) openSession(bound string, caller Owner) (s session, anonymous bool, err error) {
	s, ok := parseSession(bound)
	if !ok {
		return session{}, false, catalog.UnknownSession
	}
	for _, o := range [...]Owner{caller, {Resource: caller.Resource}} {
		mac, knowsKey := g.sessionMAC(s.tag, s.id, o)
		if !knowsKey {
			return session{}, false, catalog.UnknownSession
		}
		if subtle.ConstantTimeCompare(mac[:], s.tag[tagMACAt:]) == 1 {
			return s, o.Subject == "", nil
		}
	}
	return session{}, false, notTheOwner(caller)
}

func notTheOwner(caller Owner) error {
	if caller.Subject == "" {
		return catalog.MissingToken.Withf("Its session belongs to a user.")
	}
	return catalog.WrongSession
}

// enterSession refuses a request in someone else's session, and otherwise gives r, the handler's
// copy of it, the ID that the MCP server knows.
func (s *stream) enterSession(r *http.Request) error {
	if err := s.enterSSESession(r); err != nil {
		return err
	}
	sent := r.Header[SessionHeader]
	switch {
	case len(sent) > 1:
		return catalog.MalformedRequest.Withf("It has more than one session ID.")
	case len(sent) == 0 || sent[0] == "":
		return nil
	}
	r.Header = maps.Clone(r.Header) // the original is not the guard's to change
	caller := OwnerOf(s.principal)
	opened, anonymous, err := s.guard.openSession(sent[0], caller)
	if err != nil && r.Header.Get("Mcp-Protocol-Version") >= firstSessionlessVersion {
		delete(r.Header, SessionHeader) // such a client has no session to start again
		return nil
	} else if err != nil {
		return err
	}
	s.session, s.sessionID[0], s.enteredID = opened, opened.id, opened.id
	r.Header[SessionHeader] = s.sessionID[:]
	if !anonymous {
		return nil
	}
	if caller.Subject == "" {
		s.listens = true
		return s.guard.claims.listen(opened.tag, s)
	}
	ended, err := s.guard.claims.enter(opened.tag, caller)
	if ended != nil {
		s.guard.Audit.Failure(s.parent, audit.Event{}, ended)
	}
	return err
}

// bindResponse binds the session ID that the handler is about to send, if any.
func (s *stream) bindResponse(h http.Header) {
	ids := h[SessionHeader]
	if len(ids) == 0 || s.outerBinds || ids[0] == "" || ids[0] == s.session.bound {
		return
	}
	// Clients refuse an ID that changes, so one that is only echoed keeps its tag.
	if ids[0] != s.session.id {
		s.session.id, s.session.bound = ids[0], s.guard.bindSession(ids[0], OwnerOf(s.principal))
	}
	h.Set(SessionHeader, s.session.bound)
}
