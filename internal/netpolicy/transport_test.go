package netpolicy

import (
	"errors"
	"net"
	"syscall"
	"testing"
)

func TestADialerIsStoppedBetweenItsLookupAndItsFirstPacket(t *testing.T) {
	errAboutToConnect := errors.New("this dialer never connects")
	dialer := &net.Dialer{Control: func(string, string, syscall.RawConn) error { return errAboutToConnect }}
	if _, err := dialer.DialContext(t.Context(), "tcp", "localhost:443"); !errors.Is(err, errAboutToConnect) {
		t.Fatalf("without the guard: %v", err)
	}
	dialer.Control = func(_, address string, _ syscall.RawConn) error {
		t.Errorf("it was about to connect to %s", address)
		return errAboutToConnect
	}
	if _, err := dialPublic(dialer.DialContext)(t.Context(), "tcp", "localhost:443"); !errors.Is(err, ErrNotPublic) {
		t.Errorf("with the guard: %v", err)
	}
}
