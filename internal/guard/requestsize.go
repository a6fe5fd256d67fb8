package guard

import (
	"context"
	"net/http"
)

// AnonymousRequestSize returns about how many bytes ctx's request had, or 0 if someone is signed in.
func AnonymousRequestSize(ctx context.Context) int64 {
	if s, ok := ctx.Value(streamKey{}).(*stream); ok {
		return s.anonymousSize
	}
	return 0
}

func requestSize(r *http.Request) int64 {
	size := max(r.ContentLength, 0)
	if inspected, ok := r.Body.(*inspectedBody); ok { // a body need not state its length
		size = int64(len(inspected.text))
	}
	for name, values := range r.Header {
		for _, value := range values {
			size += int64(len(name) + len(value))
		}
	}
	return size + int64(len(r.RequestURI))
}
