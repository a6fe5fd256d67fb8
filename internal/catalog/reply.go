package catalog

// A Reply is the error code and the status with which a failure is answered. The standards word one
// failure differently at different endpoints, and it keeps its entry at all of them.
type Reply struct {
	Code   string
	Status int
}

// Reply returns the entry's code and status, unless [Error.WithReply] has given others.
func (e *Error) Reply() Reply {
	if e.reply != (Reply{}) {
		return e.reply
	}
	return Reply{e.Code, e.Status}
}

// WithReply returns a copy of e that is answered with r.
func (e *Error) WithReply(r Reply) *Error {
	own := *e
	own.reply = r
	return &own
}

// RefusesClient reports whether r says that the client has failed to authenticate.
func (r Reply) RefusesClient() bool { return r.Code == "invalid_client" }

// AtTokenEndpoint returns r for the token endpoint, which has no access_denied (RFC 6749 §5.2).
func (r Reply) AtTokenEndpoint() Reply {
	switch {
	case r == Reply{"access_denied", 403}:
		return Reply{"invalid_grant", 400}
	case r.Code == "invalid_dpop_proof": // RFC 9449 §5
		return Reply{r.Code, 400}
	}
	return r
}

// ForSubjectToken returns r for an exchange whose client has authenticated. A refusal of a person or a
// client is then about the subject token, which policy does not accept (RFC 8693 §2.2.2).
func (r Reply) ForSubjectToken() Reply {
	if r.Code == "access_denied" || r.RefusesClient() {
		return Reply{"invalid_request", 400}
	}
	return r
}
