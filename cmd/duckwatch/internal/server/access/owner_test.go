package access

import (
	"net"
	"runtime"
	"testing"
)

// connect returns the two ends of a loopback connection.
func connect(t *testing.T) (listener net.Listener, client, server net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		client, err = net.Dial("tcp", listener.Addr().String())
	}
	if err == nil {
		server, err = listener.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _, _ = listener.Close(), client.Close(), server.Close() })
	return listener, client, server
}

func TestOwnerAdmitsItselfAndItsToken(t *testing.T) {
	listener, client, server := connect(t)
	self, other := NewOwner(), NewOwner()
	other.uid++
	if got, want := self.Admits(server, ""), runtime.GOOS == "linux"; got != want {
		t.Errorf("the same user is let in: %t, want %t", got, want)
	}
	for token, want := range map[string]bool{"": false, self.Token: false, other.Token[1:]: false, other.Token: true} {
		if got := other.Admits(server, token); got != want {
			t.Errorf("another user with the token %q is let in: %t", token, got)
		}
	}

	listening := listener.Addr().(*net.TCPAddr).AddrPort()
	if uid, err := peerUID(listening, listening); err == nil {
		t.Errorf("a listener is taken for a caller, of the user %d", uid)
	}
	if client.Close(); self.Admits(server, "") {
		t.Error("a socket that nobody has any more is taken for the owner's")
	}
}
