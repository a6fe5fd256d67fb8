package grant

import (
	"cmp"
	"context"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/token"
)

// exchangeLife is the longest that an exchanged token lasts. It is for a call or a few, and
// another is one request away.
const exchangeLife = 5 * time.Minute

// An Exchange says where a grant that was made by token exchange (RFC 8693) came from.
type Exchange struct {
	// Actor is the client that made the exchange. The grant's Client is still its parent's.
	Actor string
	// ParentID is the grant of the subject token.
	ParentID string
}

// IsExchanged reports whether the grant was made by token exchange.
func (g *Grant) IsExchanged() bool { return g.Exchange.Actor != "" }

// IssuedTo returns the ID of the client that holds the grant's tokens.
func (g *Grant) IssuedTo() string { return cmp.Or(g.Exchange.Actor, g.Client.ID) }

// An AccessToken is what a genuine access token says, without its secret.
type AccessToken struct {
	GrantID string
	// Scope is empty if the token has all of its grant's.
	Scope     string
	ExpiresAt time.Time
	// Thumbprint names the DPoP key that it is bound to, if any.
	Thumbprint string
}

// DescribeAccess returns what an access token says.
func DescribeAccess(t token.Token) *AccessToken {
	return &AccessToken{GrantID: t.Secret.GrantID().String(), Scope: t.Scope, ExpiresAt: time.UnixMilli(t.ExpiresAt), Thumbprint: t.Thumbprint}
}

// IssueExchanged is [Manager.Issue] for a grant that actor gets in exchange for a token of parent's.
func (m *Manager) IssueExchanged(ctx context.Context, g, parent *Grant, subject *AccessToken, actor string) (Issued, error) {
	if !time.Now().Before(subject.ExpiresAt) { // admission takes time
		return Issued{}, expiredError("")
	}
	g.Exchange = Exchange{Actor: actor, ParentID: parent.ID}
	g.Client = Client{ID: parent.Client.ID, Name: parent.Client.Name, Kind: parent.Client.Kind, MustAuthenticate: true}
	// A revocation since the parent was checked must end both.
	kinds, _ := parent.Owner().cutoffKeys()
	for _, kind := range kinds {
		g.Cutoffs[kind] = parent.Cutoffs[kind]
	}
	g.NotAfter = subject.ExpiresAt.UnixMilli()
	g.Cap(exchangeLife)
	return m.Issue(ctx, g)
}
