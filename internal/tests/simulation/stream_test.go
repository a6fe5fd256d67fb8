package simulation

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// streaming answers the op that opens a stream, and runs until the guard or the client ends that.
// The stream's answer is yes if it was the client.
func streaming(srv *oauthmcp.Server) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx := r.Context()
		o := opOf(ctx)
		if p, _ := oauthmcp.FromContext(ctx); !o.isCaller(p) {
			w.WriteHeader(http.StatusTeapot)
			return
		}
		o.answer, o.done = yes, true
		o.run.stir()
		ending := yes
		select {
		case <-o.stream.hangUp:
		case <-ctx.Done():
			cause := httptest.NewRecorder()
			srv.WriteError(cause, r, context.Cause(ctx))
			ending = guardAnswer(cause.Code)
		}
		o.run.mu.Lock()
		defer o.run.mu.Unlock()
		o.stream.answer, o.stream.done = ending, true
	}
}

// withStream makes an MCP request stay open.
func withStream(o *op) *op {
	o.stream = &op{kind: stream, person: o.person, client: o.client, grant: o.grant, presented: o.presented, hangUp: make(chan struct{})}
	return o
}

// open begins the stream of a request that was let in.
func (r *run) open(o *op) {
	o.stream.replica = o.replica
	r.record(o.stream)
	r.streams = append(r.streams, o.stream)
}

func (r *run) observeStreams() {
	// A later check comes with the context of a request that opened a stream. A grant's streams
	// share it, and chance picks the request, so it is put down to the oldest of them.
	for _, c := range r.calls {
		s := c.op.stream
		if s == nil || s.number == 0 {
			continue
		}
		c.op = s
		if i := slices.IndexFunc(r.streams, func(p *op) bool { return p.grant == s.grant && p.replica == s.replica && !p.done }); i >= 0 {
			c.op = r.streams[i]
		}
	}
	r.streams = slices.DeleteFunc(r.streams, func(s *op) bool {
		if s.done && s.end.step == 0 {
			r.finish(s)
		}
		return s.done
	})
}

func (r *run) closeStreams() {
	for len(r.streams) > 0 {
		r.step++
		close(r.streams[0].hangUp)
		r.observe()
	}
}
