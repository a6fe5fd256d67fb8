package grant

import (
	"encoding/binary"
	"errors"

	"github.com/gooauthmcp/go-oauthmcp/internal/seal"
)

// A record, before it is sealed, is a run of fields in rising order of tag:
//
//	tag (1) | length (uvarint) | value
//
// Zero values are left out, a list repeats its tag, and a number is a uvarint.
// This is half the size of JSON and several times as fast, on every refresh.

// fields is the one description of the record, for both directions. A tag is never
// reused or renumbered, and a new field takes the next.
func (g *Grant) fields(c *codec) {
	c.text(1, &g.Subject)
	c.text(2, &g.Resource)
	c.text(3, &g.Scope)
	c.text(4, &g.HostData)
	c.number(5, &g.CreatedAt)
	c.number(6, &g.RefreshedAt)
	c.number(7, &g.ExpiresAt)
	c.number(8, &g.NotAfter)
	c.number(9, &g.generation)
	c.number(10, &g.usedGeneration)
	c.uses(11, &g.firstUses)

	c.text(12, &g.Client.ID)
	c.text(13, &g.Client.Name)
	c.number(14, &g.Client.Kind)
	c.text(15, &g.Client.Redirect)
	c.flag(16, &g.Client.MustAuthenticate)
	c.flag(17, &g.Client.MayRefresh)

	c.text(18, &g.Person.Issuer)
	c.text(19, &g.Person.Subject)
	c.text(20, &g.Person.Tenant)
	c.text(21, &g.Person.Organization)
	c.text(22, &g.Person.Email)
	c.list(23, &g.Person.Groups)
	c.text(24, &g.Person.DirectoryMatch)
	c.text(25, &g.Person.DirectoryID)

	c.text(26, &g.Upstream.Provider)
	c.text(27, &g.Upstream.AccessToken)
	c.text(28, &g.Upstream.TokenType)
	c.text(29, &g.Upstream.RefreshToken)
	c.number(30, &g.Upstream.ExpiresAt)
	c.text(31, &g.Upstream.Lease)
	c.number(32, &g.Upstream.LeaseEnds)

	c.number(33, &g.Cutoffs[bySubject])
	c.number(34, &g.Cutoffs[byClient])
	c.number(35, &g.Cutoffs[byTenant])
	c.number(36, &g.Cutoffs[byIdentity])
	c.number(37, &g.Cutoffs[byEmail])
	c.number(38, &g.Cutoffs[byDirectoryID])

	c.number(39, &g.Upstream.ConfirmedAt)
	c.text(40, &g.Person.SessionID)
	c.number(41, &g.Cutoffs[bySession])

	c.text(42, &g.HostTenant)
	c.text(43, &g.Workspace.ID)
	c.text(44, &g.Workspace.Name)
	c.text(45, &g.Person.TenantProvider)
	c.flag(46, &g.Person.Unmanaged)
	c.number(47, &g.Cutoffs[byWorkspace])
	for set := range allFields + 1 { // tags 48 to 63
		c.number(48+byte(set), &g.Cutoffs[byCombination+indexKind(set)])
	}

	c.text(64, &g.Upstream.Scope)
	c.text(65, &g.Upstream.InstanceURL)
	c.text(66, &g.Link.Issuer)
	c.text(67, &g.Link.Account)
	c.text(68, &g.Link.Name)
	c.text(69, &g.Link.AskedScope)
	c.number(70, &g.Cutoffs[byDisconnection])
	c.number(71, &g.Cutoffs[byDisconnectionInTenant])

	c.number(75, &g.calledAt)
	c.text(76, &g.Device)

	c.text(77, &g.Binding.Thumbprint)
	c.number(78, &g.Binding.lastUnbound)
	c.flag(79, &g.Client.RequiresDPoP)
	c.flag(80, &g.DeviceFlow)

	c.text(84, &g.Exchange.Actor)
	c.text(85, &g.Exchange.ParentID)
	c.number(86, &g.Cutoffs[byActor])

	c.text(90, &g.OpenID.Scope)
	c.text(91, &g.OpenID.Nonce)
	c.text(92, &g.OpenID.Name)
	c.text(93, &g.OpenID.Email)
	c.number(94, &g.OpenID.SignedInAt)
	c.flag(100, &g.OpenID.EmailVerified)

	c.number(103, &g.OldSignInAt)

	c.text(106, &g.Workspace.Tenant)
	c.text(107, &g.Workspace.MembershipID)
}

const lastTag = 107

// format keeps a grant from a release that would ignore a field which narrows its access.
func (g *Grant) format() seal.Format {
	if g.DeviceFlow { // such a release would refuse a refresh without a redirect URI, and so sign the person out
		return seal.Format2
	}
	if g.Binding.Thumbprint != "" || g.Client.RequiresDPoP {
		return seal.Format2
	}
	if g.IsLink() || g.IsExchanged() || g.HostTenant != "" || g.Workspace.ID != "" || g.Person.TenantProvider != "" || g.Resource != g.ResourceURL() {
		return seal.Format2
	}
	return seal.Format1
}

var errDamaged = errors.New("the record is damaged")

func (g *Grant) encode() []byte {
	c := codec{out: make([]byte, 0, 384)}
	g.fields(&c)
	return append(c.out, g.newerFields...)
}

func decode(record []byte) (*Grant, error) {
	g, c := &Grant{}, codec{reading: true, in: string(record)}
	g.fields(&c)
	g.newerFields = c.in
	for !c.damaged && c.in != "" && c.in[0] > lastTag {
		c.take(c.in[0])
	}
	if c.damaged || c.in != "" {
		return nil, errDamaged
	}
	return g, nil
}

type codec struct {
	reading, damaged bool
	in               string
	out              []byte
}

func (c *codec) put(tag byte, value string) {
	c.out = append(binary.AppendUvarint(append(c.out, tag), uint64(len(value))), value...)
}

// take returns the next field's value, if it has this tag.
func (c *codec) take(tag byte) (value string, ok bool) {
	if c.damaged || c.in == "" || c.in[0] != tag {
		return "", false
	}
	size, rest := c.uvarint(c.in[1:])
	if c.damaged || size < 0 || size > int64(len(rest)) {
		c.damaged = true
		return "", false
	}
	value, c.in = rest[:size], rest[size:]
	return value, true
}

func (c *codec) uvarint(s string) (value int64, rest string) {
	n, size := binary.Uvarint([]byte(s[:min(len(s), binary.MaxVarintLen64)]))
	if size <= 0 {
		c.damaged = true
		return 0, ""
	}
	return int64(n), s[size:]
}

func (c *codec) text(tag byte, p *string) {
	if c.reading {
		*p, _ = c.take(tag)
	} else if *p != "" {
		c.put(tag, *p)
	}
}

func (c *codec) list(tag byte, p *[]string) {
	if !c.reading {
		for _, value := range *p {
			c.put(tag, value)
		}
		return
	}
	for value, ok := c.take(tag); ok; value, ok = c.take(tag) {
		*p = append(*p, value)
	}
}

func (c *codec) number(tag byte, p *int64) {
	if !c.reading {
		if *p != 0 {
			c.put(tag, string(binary.AppendUvarint(make([]byte, 0, binary.MaxVarintLen64), uint64(*p))))
		}
	} else if value, ok := c.take(tag); ok {
		*p, _ = c.uvarint(value)
	}
}

func (c *codec) flag(tag byte, p *bool) {
	if c.reading {
		_, *p = c.take(tag)
	} else if *p {
		c.put(tag, "")
	}
}

// uses is a list whose values are two numbers each.
func (c *codec) uses(tag byte, p *[]firstUse) {
	if !c.reading {
		for _, use := range *p {
			b := binary.AppendUvarint(make([]byte, 0, 2*binary.MaxVarintLen64), uint64(use.generation))
			c.put(tag, string(binary.AppendUvarint(b, uint64(use.at))))
		}
		return
	}
	for value, ok := c.take(tag); ok; value, ok = c.take(tag) {
		var use firstUse
		use.generation, value = c.uvarint(value)
		use.at, _ = c.uvarint(value)
		*p = append(*p, use)
	}
}
