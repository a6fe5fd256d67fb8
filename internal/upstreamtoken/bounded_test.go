package upstreamtoken

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

type apiFunc func(*http.Request) (*http.Response, error)

func (f apiFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func postTo(t *testing.T, api apiFunc) (*http.Response, error) {
	client := http.Client{Transport: BoundedTransport{Context: t.Context(), Base: api}}
	return client.Post("https://files.example", "text/plain", strings.NewReader("12345"))
}

func TestAnUploadFailsOnlyIfItStalls(t *testing.T) {
	for pause, want := range map[time.Duration]error{answerTimeout - time.Second: nil, answerTimeout + time.Second: context.DeadlineExceeded} {
		for _, isRetry := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				resp, err := postTo(t, func(r *http.Request) (*http.Response, error) {
					body := r.Body
					if isRetry {
						body, _ = r.GetBody()
					}
					for n := 1; n > 0; n, _ = body.Read(make([]byte, 1)) {
						if time.Sleep(pause); r.Context().Err() != nil {
							return nil, r.Context().Err()
						}
					}
					return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
				})
				if err == nil {
					_ = resp.Body.Close()
				}
				if !errors.Is(err, want) {
					t.Errorf("with pauses of %v: got %v, want %v", pause, err, want)
				}
			})
		}
	}
}

func TestAResponseKeepsItsContextUntilItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent *http.Request
		resp, err := postTo(t, func(r *http.Request) (*http.Response, error) {
			sent = r
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("early"))}, nil
		})
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		_, _ = io.ReadAll(sent.Body)
		if time.Sleep(time.Hour); sent.Context().Err() != nil {
			t.Error("an upload that went on after the response had begun has cut it")
		}
		if _, err := io.ReadAll(resp.Body); err != nil || sent.Context().Err() == nil {
			t.Errorf("after the last byte the context lives on, or the read failed: %v", err)
		}
	})
}
