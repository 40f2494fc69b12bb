//go:build !linux || !(amd64 || arm64)

package wire

import "net"

// Tune returns conn. On Linux it returns a faster equivalent.
func Tune(conn net.Conn) net.Conn { return conn }
