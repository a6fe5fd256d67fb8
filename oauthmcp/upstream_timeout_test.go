package oauthmcp_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"
	"time"

	"golang.org/x/oauth2"
)

// A slowAPI begins its response after one delay, and ends it after another.
type slowAPI struct{ header, body time.Duration }

func (api slowAPI) RoundTrip(r *http.Request) (*http.Response, error) {
	wait := func(d time.Duration) error {
		select {
		case <-time.After(d):
			return nil
		case <-r.Context().Done():
			return r.Context().Err()
		}
	}
	if err := wait(api.header); err != nil {
		return nil, err
	}
	body, end := io.Pipe()
	go func() { _ = end.CloseWithError(wait(api.body)) }()
	return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
}

func TestAnAPIThatHangsEndsTheRequestAndIsSeenToBeDown(t *testing.T) {
	const second, minute, forever = time.Second, time.Minute, 24 * time.Hour
	for name, tc := range map[string]struct {
		api                                  slowAPI
		deadline, cancelAfter, clientTimeout time.Duration
		took                                 time.Duration
		err                                  error
		outcome                              string
	}{
		"no deadline":                  {api: slowAPI{header: forever}, took: 30 * second, err: context.DeadlineExceeded, outcome: "failed timeout"},
		"the context's deadline":       {api: slowAPI{header: forever}, deadline: second, took: second, err: context.DeadlineExceeded, outcome: "failed timeout"},
		"the client's Timeout":         {api: slowAPI{header: forever}, clientTimeout: second, took: second, err: context.DeadlineExceeded, outcome: "failed timeout"},
		"a caller who leaves":          {api: slowAPI{header: forever}, cancelAfter: second, took: second, err: context.Canceled, outcome: "canceled"},
		"a body that stalls":           {api: slowAPI{body: forever}, cancelAfter: minute, took: minute, err: context.Canceled, outcome: "ok"},
		"a long download":              {api: slowAPI{29 * second, minute}, took: 89 * second, outcome: "ok"},
		"a slow answer, by a deadline": {api: slowAPI{header: minute}, deadline: 2 * minute, took: minute, outcome: "ok"},
		"a slow answer, by a Timeout":  {api: slowAPI{header: minute}, clientTimeout: 2 * minute, took: minute, outcome: "ok"},
	} {
		t.Run(name, func(t *testing.T) {
			var seen observations
			inLinkWorld(t, func(t *testing.T, w *linkWorld) {
				w.link(w.job("alice"), "alice")
				ctx, cancel := context.WithCancel(context.WithValue(w.job("alice"), oauth2.HTTPClient, &http.Client{Transport: tc.api, Timeout: tc.clientTimeout}))
				defer cancel()
				if tc.cancelAfter > 0 {
					time.AfterFunc(tc.cancelAfter, cancel)
				}
				if tc.deadline > 0 {
					var stop context.CancelFunc
					ctx, stop = context.WithTimeout(ctx, tc.deadline)
					defer stop()
				}
				seen.want(t, func() {
					began := time.Now()
					resp, err := w.UpstreamClient(ctx, "files").Get(w.files.Issuer)
					if err == nil {
						defer resp.Body.Close()
						_, err = io.ReadAll(resp.Body)
					}
					if took := time.Since(began); took != tc.took || !errors.Is(err, tc.err) {
						t.Errorf("got %v after %v, want %v after %v", err, took, tc.err, tc.took)
					}
				}, "dependency provider files API "+tc.outcome)
			}, seen.option)
		})
	}
}
