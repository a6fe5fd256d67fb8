package bounded

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestReadAll(t *testing.T) {
	if got, err := ReadAll(strings.NewReader("1234"), 4); err != nil || string(got) != "1234" {
		t.Errorf("at the limit: %q, %v", got, err)
	}
	long := strings.NewReader("123456789")
	if got, err := ReadAll(long, 4); !errors.Is(err, ErrTooLarge) || got != nil || long.Len() != 4 {
		t.Errorf("past the limit: %q, %v, with %d bytes unread", got, err, long.Len())
	}
	if _, err := ReadAll(iotest.ErrReader(io.ErrUnexpectedEOF), 4); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a broken body: %v", err)
	}
}
