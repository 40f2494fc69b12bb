package loop

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	_ "unsafe" // for go:linkname

	"golang.org/x/sys/unix"
)

const (
	// patience is how often the supervisor looks.
	patience = 10 * time.Millisecond
	// brisk is the number of turns between two looks below which the readers are slow, and the running one loses the loop.
	brisk = 16
	// threadsPerLoop leaves a thread for other work beside each leader, which keeps its own while it waits.
	threadsPerLoop = 2
	// stint is how often the leader passes through the scheduler. After 10 ms without, the runtime would
	// preempt it, move it to another thread, and wake its monitor some fifty times.
	stint = 4 * time.Millisecond
)

// goyield is runtime.Gosched that keeps the thread and wakes no other. The runtime promises to keep it (go.dev/issue/67401).
//
//go:linkname goyield runtime.goyield
func goyield()

// loop is one epoll instance, and the turns in which its leader runs readers.
type loop struct {
	epoll  int
	stop   int // an eventfd, which ends the leader
	users  int // guarded by the pool's lock
	outbox *outbox

	mu      sync.Mutex
	sockets map[int32]*polled

	// turn is odd while the leader runs a reader. Whoever makes it even again leads from there on.
	turn atomic.Uint64
	// These are the leader's.
	events  [128]unix.EpollEvent
	pending []unix.EpollEvent
	yielded time.Time

	unsupervised atomic.Bool // the supervisor has left, since nothing was happening
}

func newLoop(outbox *outbox) (*loop, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	l := &loop{epoll: epoll, outbox: outbox, sockets: map[int32]*polled{}}
	if l.stop, err = unix.Eventfd(0, unix.EFD_CLOEXEC); err != nil {
		return nil, errors.Join(err, unix.Close(epoll))
	}
	if err := unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, l.stop, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(l.stop)}); err != nil {
		return nil, errors.Join(err, unix.Close(epoll), unix.Close(l.stop))
	}
	l.unsupervised.Store(true)
	go l.lead()
	return l, nil
}

// lead returns when its goroutine has been relieved, or the loop has no users left.
func (l *loop) lead() {
	for l.outbox.flush(); ; {
		for len(l.pending) == 0 {
			l.outbox.flush()
			if time.Since(l.yielded) > stint {
				l.yielded = time.Now()
				goyield()
			}
			n, _ := unix.EpollWait(l.epoll, l.events[:], -1) // fails only when a signal interrupts it
			if l.pending = l.events[:max(n, 0)]; n > 1 {
				l.outbox.gather()
			}
		}
		event := l.pending[0]
		if l.pending = l.pending[1:]; int(event.Fd) == l.stop {
			_, _ = unix.Close(l.epoll), unix.Close(l.stop)
			l.outbox.flush()
			return
		}
		if reader := l.deliver(event); reader != nil && !l.takeTurn(reader) {
			return
		}
	}
}

// deliver returns the reader that an event has made ready to run, if any. An event
// may be a closed socket's, and reach the next with that descriptor. It then costs one try.
func (l *loop) deliver(event unix.EpollEvent) *readiness {
	l.mu.Lock()
	p := l.sockets[event.Fd]
	l.mu.Unlock()
	if p == nil {
		return nil
	}
	ended := event.Events&(unix.EPOLLRDHUP|unix.EPOLLHUP|unix.EPOLLERR) != 0
	if ended {
		p.hungUp.Store(true)
	}
	if ended || event.Events&unix.EPOLLOUT != 0 {
		p.out.signal()
	}
	if (ended || event.Events&unix.EPOLLIN != 0) && p.in.signal() {
		return &p.in
	}
	return nil
}

// takeTurn runs a reader, and reports whether its caller still leads.
func (l *loop) takeTurn(reader *readiness) bool {
	turn := l.turn.Add(1)
	if l.unsupervised.Load() && l.unsupervised.CompareAndSwap(true, false) {
		go l.supervise()
	}
	reader.run(true)
	return l.turn.CompareAndSwap(turn, turn+1)
}

// relieve starts a new leader, if the present one is running a reader. Any goroutine may call it.
func (l *loop) relieve() { l.relieveFrom(l.turn.Load()) }

func (l *loop) relieveFrom(turn uint64) {
	if turn%2 == 1 && l.turn.CompareAndSwap(turn, turn+1) {
		go l.lead()
	}
}

// supervise relieves a leader that is held up by its readers. It returns when the loop is idle.
func (l *loop) supervise() {
	for last := l.turn.Load(); ; {
		time.Sleep(patience)
		turn := l.turn.Load()
		switch {
		case turn%2 == 1 && turn-last < 2*brisk:
			l.relieveFrom(turn)
		case turn == last:
			// A turn that began just now has either seen the flag, or is seen here.
			if l.unsupervised.Store(true); l.turn.Load() == turn || !l.unsupervised.CompareAndSwap(true, false) {
				return
			}
		}
		last = turn
	}
}

func (l *loop) add(p *polled) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLET, Fd: int32(p.fd)}
	if err := unix.EpollCtl(l.epoll, unix.EPOLL_CTL_ADD, p.fd, &event); err != nil {
		return err
	}
	l.sockets[event.Fd] = p
	loops.share(l)
	return nil
}

func (l *loop) remove(fd int) {
	l.mu.Lock()
	_ = unix.EpollCtl(l.epoll, unix.EPOLL_CTL_DEL, fd, nil)
	delete(l.sockets, int32(fd))
	l.mu.Unlock()
	loops.release(l)
}

// pool has the process's loops. Each lives while it has users.
type pool struct {
	single atomic.Bool // the process has more threads than cores, and those are not for loops

	mu  sync.Mutex
	all []*loop
	// spare outboxes are those of loops that have ended, since the kernel takes milliseconds to free one.
	spare []*outbox
}

var loops pool

func (p *pool) most() int {
	if p.single.Load() {
		return 1
	}
	return max(1, runtime.GOMAXPROCS(0)/threadsPerLoop)
}

// acquire returns the loop with the fewest users.
func (p *pool) acquire() (*loop, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.all) < p.most() {
		if len(p.spare) == 0 {
			p.spare = append(p.spare, newOutbox())
		}
		l, err := newLoop(p.spare[0])
		if err != nil {
			return nil, err
		}
		p.all, p.spare = append(p.all, l), p.spare[1:]
	}
	l := slices.MinFunc(p.all, func(a, b *loop) int { return a.users - b.users })
	l.users++
	return l, nil
}

func (p *pool) share(l *loop) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l.users++
}

func (p *pool) release(l *loop) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.users--; l.users == 0 {
		p.all = slices.DeleteFunc(p.all, func(other *loop) bool { return other == l })
		p.spare = append(p.spare, l.outbox)
		_, _ = unix.Write(l.stop, []byte{1, 0, 0, 0, 0, 0, 0, 1}) // any count but zero
	}
}
