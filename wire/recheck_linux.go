//go:build linux && (amd64 || arm64)

package wire

import (
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// recheckDelay is how late a hang-up may be noticed.
const recheckDelay = 250 * time.Millisecond

var longAgo = time.Unix(1, 0)

// recheck makes a socket that has waited without reading first try a read
// after all. A hang-up that arrives together with the last data gives no sign
// of its own, and would otherwise go unnoticed. recheck ends the wait with the
// read deadline, which it therefore shares with the socket's user.
type recheck struct {
	conn      net.Conn
	scheduled atomic.Bool
	timer     *time.Timer // the reader's own

	mu       sync.Mutex
	deadline time.Time // the user's
	due      bool      // the connection's deadline is recheck's, and not the user's
}

func (r *recheck) schedule() {
	if r.scheduled.Load() {
		return
	}
	r.scheduled.Store(true)
	if r.timer == nil {
		r.timer = time.AfterFunc(recheckDelay, r.fire)
	} else {
		r.timer.Reset(recheckDelay)
	}
}

func (r *recheck) fire() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.due = true
	_ = r.conn.SetReadDeadline(longAgo) // fails only if closed, which ends the wait too
}

// caused reports whether a wait ended for a recheck. If the user's deadline has
// passed as well, the next wait finds that.
func (r *recheck) caused(waitErr error) bool {
	if waitErr == nil || !errors.Is(waitErr, os.ErrDeadlineExceeded) {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.due {
		return false
	}
	r.due = false
	r.scheduled.Store(false)
	return r.conn.SetReadDeadline(r.deadline) == nil
}

func (r *recheck) setDeadline(deadline time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.deadline = deadline; r.due {
		return nil // caused puts it in force
	}
	return r.conn.SetReadDeadline(deadline)
}
