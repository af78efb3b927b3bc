package access

import (
	"crypto/rand"
	"crypto/subtle"
	"net"
	"os"
)

// An Owner is the user who started a service on loopback. Every user of the
// machine can connect there, and would be lent the Owner's kubeconfig.
type Owner struct {
	// Token lets in whoever the Owner gives it to.
	Token string
	uid   int
}

// NewOwner returns the user of this process, with a new Token.
func NewOwner() *Owner { return &Owner{Token: rand.Text(), uid: os.Geteuid()} }

// Admits reports whether token is the Owner's, or the system says that the
// Owner has the other end of a loopback connection.
func (o *Owner) Admits(c net.Conn, token string) bool {
	if subtle.ConstantTimeCompare([]byte(token), []byte(o.Token)) == 1 {
		return true
	}
	uid, err := peerUID(c.LocalAddr().(*net.TCPAddr).AddrPort(), c.RemoteAddr().(*net.TCPAddr).AddrPort())
	return err == nil && uid == o.uid
}
