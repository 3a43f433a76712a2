package testcluster

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"testing"
)

const loopback = "127.0.0.1"

var allocatedPorts sync.Map

// AllocateAddress returns an unused loopback host:port.
func AllocateAddress(tb testing.TB) string {
	tb.Helper()
	return net.JoinHostPort(loopback, allocatePort(tb))
}

// allocatePort returns a port below the ephemeral range, so that no outgoing connection takes it while its server
// restarts.
func allocatePort(tb testing.TB) (port string) {
	tb.Helper()
	for range 1000 {
		port = strconv.Itoa(15000 + rand.IntN(15000))
		if _, taken := allocatedPorts.LoadOrStore(port, true); taken {
			continue
		}
		if listener, err := net.Listen("tcp", net.JoinHostPort(loopback, port)); err == nil {
			requireNoError(tb, listener.Close())
			return port
		}
	}
	tb.Fatal("no free port on loopback")
	return ""
}
