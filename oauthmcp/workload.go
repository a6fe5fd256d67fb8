package oauthmcp

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/jwks"
	"github.com/gooauthmcp/go-oauthmcp/internal/mistakes"
	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
	"github.com/gooauthmcp/go-oauthmcp/internal/sharedissuer"
	"github.com/gooauthmcp/go-oauthmcp/internal/workload"
	"github.com/gooauthmcp/go-oauthmcp/issuer"
)

// A Workload is a program for which its platform vouches with a JWT: a Kubernetes service account,
// a CI job, a SPIFFE ID. It presents that JWT by the JWT bearer grant (RFC 7523), with this
// server's issuer as its aud, and gets a token as "client:ID". It needs no secret.
type Workload struct {
	// Issuer is exactly the iss of its JWTs, and may be on a private network. It can be left out
	// only if Subject is a SPIFFE ID and the keys are given.
	Issuer string
	// Subject is exactly the sub of its JWTs. Subject, Claims or both are required.
	Subject string
	// Claims must all have exactly these values. A name that begins with a slash is a JSON Pointer,
	// such as "/kubernetes.io/namespace". Name claims that only the platform can set.
	Claims map[string]string
	// JWKS is the platform's JSON Web Key Set or SPIFFE bundle, and JWKSURI the address of one. With
	// neither, the keys are found by discovery at Issuer.
	JWKS, JWKSURI string
}

func (c Client) isWorkload() bool { return c.Workload != nil }

// newWorkloads checks the clients' workloads. It returns nil if there are none.
func newWorkloads(m *mistakes.List, c *Config, urls httpapi.URLs) *workload.Verifier {
	v := &workload.Verifier{Audiences: []string{urls.Identifier}}
	if !c.StrictAudience {
		v.Audiences = append(v.Audiences, urls.URL(httpapi.Token), urls.PublishedToken) // RFC 7523 §3
	}
	caches := map[jwks.Source]*jwks.Cache{} // all the workloads of one platform share a fetch
	for i, client := range c.Clients {
		w, field := client.Workload, fmt.Sprintf("Clients[%d].Workload", i)
		if w == nil {
			continue
		}
		w.checkIdentity(m, field)
		id := &workload.Identity{ClientID: client.ID, Issuer: w.Issuer, Subject: w.Subject, JWKSURI: w.JWKSURI, FixedKeys: w.checkKeys(m, field)}
		for _, name := range slices.Sorted(maps.Keys(w.Claims)) {
			id.Claims = append(id.Claims, workload.NewClaim(name, w.Claims[name]))
		}
		if source := (jwks.Source{Issuer: w.Issuer, URI: w.JWKSURI}); id.FixedKeys == nil {
			if caches[source] == nil {
				caches[source] = OutsideIssuer{Issuer: w.Issuer, JWKSURI: w.JWKSURI}.newKeySetCache(c)
			}
			id.Keys = caches[source]
		}
		v.Identities = append(v.Identities, id)
	}
	if len(v.Identities) == 0 {
		return nil
	}
	return v
}

// ownerClaims are those that say whose a job is, at CI services where anyone can run one and choose
// its audience, its branch and the rest.
var ownerClaims = map[string][]string{
	"token.actions.githubusercontent.com": {"repository_id", "repository_owner_id", "repository", "repository_owner"},
	"gitlab.com":                          {"project_id", "namespace_id", "project_path", "namespace_path"},
}

// checkIdentity refuses a workload that strangers could be.
func (w *Workload) checkIdentity(m *mistakes.List, field string) {
	if w.Issuer == "" && (!strings.HasPrefix(w.Subject, "spiffe://") || w.JWKS+w.JWKSURI == "") {
		m.Add(field+".Issuer", "is required, unless Subject is a SPIFFE ID and JWKS or JWKSURI has the keys of its trust domain")
	}
	m.Check(field+".Issuer", oauthclient.CheckOneLine(w.Issuer))
	m.Check(field+".Subject", oauthclient.CheckOneLine(w.Subject))
	if strings.Contains(w.Subject, "*") {
		m.Add(field+".Subject", "is compared exactly, and has no wildcards; to take several subjects, name what they share in Claims")
	}
	for name, value := range w.Claims {
		if name == "" || value == "" || slices.Contains([]string{"iss", "aud"}, strings.TrimPrefix(name, "/")) {
			m.Add(field+".Claims", "%q must have a value, and be neither iss nor aud, which all of a platform's workloads can have", name)
		}
	}
	if w.Subject != "" {
		return
	}
	var owners []string
	if u, err := url.Parse(strings.ToLower(w.Issuer)); err == nil {
		owners = ownerClaims[u.Host]
	}
	switch {
	case len(w.Claims) == 0:
		m.Add(field+".Subject", "is required, or else Claims; without them every workload of the platform would be this client")
	case sharedissuer.Check(w.Issuer, "") != nil && !slices.ContainsFunc(owners, func(name string) bool { return w.Claims[name] != "" }):
		m.Add(field, "anyone can get a JWT from %s; set %s", w.Issuer, strings.Join(append([]string{"Subject"}, owners...), ", or the claim "))
	}
}

// checkKeys returns the fixed keys, or nil if they are to be fetched.
func (w *Workload) checkKeys(m *mistakes.List, field string) *jwks.Set {
	switch {
	case w.JWKS != "" && w.JWKSURI != "":
		m.Add(field+".JWKS", "give either a key set or its URL")
	case w.JWKS != "":
		set, err := jwks.ParseSet([]byte(w.JWKS))
		m.Check(field+".JWKS", err)
		return &set
	case w.JWKSURI != "":
		m.Check(field+".JWKSURI", oauthclient.CheckEndpoint(w.JWKSURI, w.JWKSURI))
	case w.Issuer != "":
		if _, err := issuer.Parse(w.Issuer); err != nil {
			m.Add(field+".Issuer", "%v; if it publishes no keys, set JWKS", err)
		}
	}
	return nil
}
