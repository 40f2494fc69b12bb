package main

import (
	"os"
	"runtime"
)

// tuneForTwoCores runs Go code on one thread, unless GOMAXPROCS is set. A second
// one would mostly look for work, on a core that a local client or server needs.
// On one thread, package wire also paces its writes.
func tuneForTwoCores() {
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) == 2 {
		runtime.GOMAXPROCS(1)
		shortenTimeSlice()
	}
}
