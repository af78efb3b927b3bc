//go:build !linux

package watchproxy

import "net"

func setLowWater(net.Conn, int) {}
