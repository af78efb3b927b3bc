package access

import (
	"encoding/binary"
	"errors"
	"math"
	"net/netip"

	"golang.org/x/sys/unix"
)

// overflowUID stands for every user that this user namespace has no number for.
const overflowUID = 65534

// The messages of sock_diag(7). Ports and addresses are in network order.
type (
	socketID struct {
		SourcePort, DestinationPort [2]byte
		Source, Destination         [16]byte
		Interface                   uint32
		Cookie                      uint64
	}
	socketQuery struct {
		Header           unix.NlMsghdr
		Family, Protocol uint8
		_                [6]byte // extensions and states, which a query for one socket does without
		ID               socketID
	}
	socketAnswer struct {
		Header     unix.NlMsghdr
		_          [4]byte // family, state and timers
		ID         socketID
		_          [12]byte // expiry and queues
		UID, Inode uint32
	}
)

// peerUID returns the user whose socket is the other end of a loopback
// connection. /proc/net/tcp says the same, but at the cost of listing every
// socket, and may skip one while others come and go.
func peerUID(local, peer netip.AddrPort) (int, error) {
	query := socketQuery{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, ID: socketID{Cookie: math.MaxUint64}}
	query.Header = unix.NlMsghdr{Len: uint32(binary.Size(query)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if peer.Addr().Unmap().Is4() {
		query.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(query.ID.SourcePort[:], peer.Port())
	binary.BigEndian.PutUint16(query.ID.DestinationPort[:], local.Port())
	copy(query.ID.Source[:], peer.Addr().Unmap().AsSlice())
	copy(query.ID.Destination[:], local.Addr().Unmap().AsSlice())

	answer, err := askKernel(query)
	switch {
	case err != nil:
		return 0, err
	// Without the connection the kernel gives a listener on its port, and it counts a closed socket as root's.
	case answer.Header.Type != unix.SOCK_DIAG_BY_FAMILY, answer.ID.DestinationPort != query.ID.DestinationPort, answer.Inode == 0:
		return 0, errors.New("no process has the other end of the connection")
	case answer.UID == overflowUID:
		return 0, errors.New("the user may be of another user namespace")
	}
	return int(answer.UID), nil
}

func askKernel(query socketQuery) (answer socketAnswer, _ error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return answer, err
	}
	defer unix.Close(fd)
	message, _ := binary.Append(nil, binary.NativeEndian, query) // its size is fixed
	if _, err := unix.Write(fd, message); err != nil {
		return answer, err
	}
	// The kernel has answered by now. What does not fit is dropped.
	message = make([]byte, binary.Size(answer))
	if _, _, err := unix.Recvfrom(fd, message, unix.MSG_DONTWAIT); err != nil {
		return answer, err
	}
	_, err = binary.Decode(message, binary.NativeEndian, &answer)
	return answer, err
}
