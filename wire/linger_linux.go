//go:build linux && (amd64 || arm64)

package wire

import (
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// lingerLimit covers a peer's waking up and a point query.
	lingerLimit = 200 * time.Microsecond

	// maxRest makes lingering cost under a microsecond a write, where it never pays.
	maxRest = 255
)

// lingerer keeps the thread awake for a moment after a write. Waking a core
// that has gone idle can take longer than a quick peer takes to answer.
type lingerer struct {
	mu      sync.Mutex
	limit   time.Duration
	watched [lone]unix.PollFd // the last sockets to write; one that has closed since just ends the wait
	backoff
}

func newLingerer() *lingerer {
	return &lingerer{limit: lingerLimit, watched: [lone]unix.PollFd{{Fd: -1}, {Fd: -1}}}
}

// linger returns once either side of the connection has more to say, or at the limit.
func (l *lingerer) linger(fd int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.watched[0].Fd != int32(fd) {
		l.watched = [lone]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}, l.watched[0]}
	}
	if l.resting() {
		return
	}
	start := time.Now()
	for time.Since(start) < l.limit {
		var noWait syscall.Timespec
		if ready, _, _ := syscall.RawSyscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(&l.watched)), lone, uintptr(unsafe.Pointer(&noWait)), 0, 0, 0); ready != 0 {
			break
		}
	}
	l.record(time.Since(start) < l.limit)
}

// backoff sits out more turns after each try that did not pay, and fewer after each that did.
type backoff struct{ rest, left int }

func (b *backoff) resting() bool {
	if b.left == 0 {
		return false
	}
	b.left--
	return true
}

func (b *backoff) record(paid bool) {
	if paid {
		b.rest /= 2
		return
	}
	b.rest = min(2*b.rest+1, maxRest)
	b.left = b.rest
}
