//go:build linux && (amd64 || arm64)

package wire

import (
	"runtime"
	"sync"
)

// A relay's time goes less into its own work than into waking processes and
// being woken. What saves most of that depends on how many sockets are busy.
const (
	lone  = 2  // one client and its server: linger for the answer
	crowd = 16 // from here on an outbox gains more than its delay costs

	// window is how many writes the busy sockets are counted over.
	window = 256
)

// pacer counts the busy sockets, and chooses how to make each small write after
// which a goroutine will wait. It serves a process that runs Go code on one
// thread. With more threads its lock would be contended, and an idle one would
// send each outbox before it had filled.
type pacer struct {
	outbox   func() *outbox // made at the first crowd
	lingerer *lingerer      // nil without a core to spare

	mu            sync.Mutex
	round         uint64 // the number of the current window
	writes        int    // in that window
	busy, wasBusy int    // the sockets that wrote in it, and in the one before
}

func newPacer(mayLinger bool) *pacer {
	p := &pacer{outbox: sync.OnceValue(newOutbox), round: 1}
	if mayLinger {
		p.lingerer = newLingerer()
	}
	return p
}

// On a single core the peer could not run meanwhile. One thread on a larger
// machine is the sign of a CPU quota, which lingering would use up.
var sharedPacer = newPacer(runtime.NumCPU() == 2)

// write takes over the caller's hold on s.writing.
func (p *pacer) write(s *socket, data []byte) (int, error) {
	busy, paced := p.count(s), s.paced.Load() && len(data) <= smallBuffer
	if paced && busy >= crowd {
		if o := p.outbox(); o != nil {
			o.post(s, data)
			return len(data), nil
		}
	}
	fd := s.fd
	n, err := s.write(data)
	s.writing.Unlock()
	if paced && busy <= lone && s.loopback && err == nil && p.lingerer != nil {
		p.lingerer.linger(fd)
	}
	return n, err
}

// count notes a write, and returns how many sockets have written of late.
func (p *pacer) count(s *socket) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.writes++; p.writes > window {
		p.round, p.writes, p.busy, p.wasBusy = p.round+1, 1, 0, p.busy
	}
	if s.round != p.round {
		s.round = p.round
		p.busy++
	}
	return max(p.busy, p.wasBusy)
}
