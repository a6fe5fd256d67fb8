package tokenapi

import (
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/capacity"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
)

// Strangers holds the shares of the store for requests that bring no valid token.
type Strangers struct {
	registrations *capacity.Share
	// A machine has only its client credentials, which take a lookup to tell from junk. Those that
	// got a token before have their own share, where a flood of unknown IDs does not reach them.
	unknownClients, knownClients *capacity.Share
	known                        *capacity.Known
}

// NewStrangers returns shares of the store that meter measures.
func NewStrangers(meter *capacity.Meter) *Strangers {
	return &Strangers{
		registrations: meter.NewShare(), unknownClients: meter.NewShare(), knownClients: meter.NewShare(), known: capacity.NewKnown(),
	}
}

func (s *Strangers) forClient(cred clients.Credentials) *capacity.Share {
	if s.known.Has(fingerprint(cred)) {
		return s.knownClients
	}
	return s.unknownClients
}

func (s *Strangers) noteIssue(cred clients.Credentials) { s.known.Add(fingerprint(cred)) }

// fingerprint has the secret too, since anyone can learn a client's ID.
func fingerprint(cred clients.Credentials) string {
	return cred.ID + " " + strings.Join(cred.Secrets, " ")
}
