package scim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// errAnswerBegun marks a failure that came too late for an error response.
var errAnswerBegun = errors.New("the answer had begun")

// A stream writes a JSON answer that may be too large for memory. It holds back
// the start, so that for an answer of ordinary size an outage is still a 503.
type stream struct {
	w      http.ResponseWriter
	status int
	held   bytes.Buffer
	begun  bool
}

// writeStream answers with what write produces.
func writeStream(w http.ResponseWriter, status int, write func(*stream) error) error {
	s := &stream{w: w, status: status}
	err := write(s)
	switch {
	case err == nil:
		s.held.WriteByte('\n')
		s.flush()
	case s.begun:
		err = fmt.Errorf("%w: %w", errAnswerBegun, err)
	}
	return err
}

func (s *stream) flush() {
	if !s.begun {
		s.begun = true
		s.w.WriteHeader(s.status)
	}
	// This fails only when the caller has gone, and then so does the next call to the store.
	_, _ = s.w.Write(s.held.Bytes())
	s.held.Reset()
}

func (s *stream) value(v any) error {
	if s.held.Len() > maxHeldAnswerSize {
		s.flush()
	}
	data, err := json.Marshal(v)
	s.held.Write(data)
	return err
}

// objectWithList writes the members of head, which has at least one, and then a
// member with a list of n items. Each call of item writes one.
func (s *stream) objectWithList(head any, name string, n int, item func(i int) error) error {
	if err := s.value(head); err != nil {
		return err
	}
	s.held.Truncate(s.held.Len() - len("}"))
	fmt.Fprintf(&s.held, ",%q:[", name)
	for i := range n {
		if i > 0 {
			s.held.WriteByte(',')
		}
		if err := item(i); err != nil {
			return err
		}
	}
	s.held.WriteString("]}")
	return nil
}
