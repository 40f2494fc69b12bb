//go:build linux && (amd64 || arm64)

package wire

import "sync"

const (
	// crowd is the number of busy sockets from which an outbox gains more than its delay costs.
	crowd = 16

	// window is how many writes the busy sockets are counted over.
	window = 256
)

// pacer counts the busy sockets, and in a crowd posts to an outbox each small
// write after which a goroutine will wait. It serves a process that runs Go code
// on one thread. With more threads its lock would be contended, and an idle one
// would send each outbox before it had filled.
type pacer struct {
	outbox func() *outbox // made at the first crowd

	mu            sync.Mutex
	round         uint64 // the number of the current window
	writes        int    // in that window
	busy, wasBusy int    // the sockets that wrote in it, and in the one before
}

func newPacer() *pacer { return &pacer{outbox: sync.OnceValue(newOutbox), round: 1} }

var sharedPacer = newPacer()

// outboxFor notes a write, and returns nil if it should be made at once.
func (p *pacer) outboxFor(s *socket, size int) *outbox {
	if p.count(s) < crowd || !s.paced.Load() || size > smallBuffer {
		return nil
	}
	return p.outbox()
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
