package watchproxy

import (
	"net"
	"syscall"
)

// setLowWater has the socket wake no one until it holds so many bytes. Go's poller
// would otherwise run for each packet, even with no goroutine waiting for it.
func setLowWater(conn net.Conn, bytes int) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return
	}
	socket, _ := tcp.SyscallConn() // fails only if tcp is nil
	// If this fails, the socket is closed, or merely wakes as often as before.
	_ = socket.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, bytes) })
}
