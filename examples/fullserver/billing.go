package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

const (
	reasonNoSubscription = "This account has no active subscription."
	reasonOverQuota      = "This account has used up its quota for now."
)

// addBilling has the service at an address decide who is entitled.
func addBilling(cfg *oauthmcp.Config, address string) error {
	if address == "" {
		return nil
	}
	s, err := newService(address)
	if err != nil {
		return fmt.Errorf("-billing-url: %w", err)
	}
	cfg.Entitlements = billing{s}
	return nil
}

// billing asks a service who has paid.
type billing struct{ service }

// VerifyEntitlement denies access only when billing answers 402, and takes 429 for "not now".
// Any other failure is an outage: the client gets a 503 that it can retry, and nobody is signed out.
func (b billing) VerifyEntitlement(ctx context.Context, p oauthmcp.Principal) ([]string, error) {
	query := b.address.Query()
	query.Set("subject", p.Subject)
	b.address.RawQuery = query.Encode()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, b.address.String(), nil)
	if err != nil {
		return nil, err
	}
	resp, err := b.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()

	switch resp.StatusCode {
	case http.StatusPaymentRequired:
		return nil, &oauthmcp.DeniedError{Reason: reasonNoSubscription}
	case http.StatusTooManyRequests:
		return p.Entitlements, &oauthmcp.OverQuotaError{Reason: reasonOverQuota, RetryAfter: retryAfter(resp.Header)}
	case http.StatusOK:
		var answer struct {
			Entitlements *[]string `json:"entitlements"`
		}
		err := json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&answer)
		if err != nil || answer.Entitlements == nil {
			return nil, errors.New("billing answered 200 without a list of entitlements")
		}
		// p.Entitlements has those from a tenant's rules. The result replaces them, so it must
		// include them.
		return slices.Compact(slices.Sorted(slices.Values(append(p.Entitlements, *answer.Entitlements...)))), nil
	}
	return nil, fmt.Errorf("billing answered %s", resp.Status)
}

// retryAfter reads seconds or a date (RFC 9110 §10.2.3). Without either it returns zero, for the default.
func retryAfter(h http.Header) time.Duration {
	value := h.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		return time.Duration(max(seconds, 1)) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(time.Until(date), time.Second)
	}
	return 0
}
