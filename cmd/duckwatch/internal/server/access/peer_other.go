//go:build !linux

package access

import (
	"errors"
	"net/netip"
)

func peerUID(_, _ netip.AddrPort) (int, error) { return 0, errors.ErrUnsupported }
