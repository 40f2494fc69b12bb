package loop

import (
	"cmp"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// bulk is the size of a read from which the reader is taken to have long work.
const bulk = 16 << 10

// polled is a connection that waits in a loop's epoll, and not in the runtime's.
type polled struct {
	loop          *loop
	local, remote net.Addr
	in, out       readiness

	// hungUp says that the end of the data will give no sign of its own.
	hungUp atomic.Bool
	// drained says that the last read emptied the kernel's buffer, so that the next need not try before it waits.
	drained bool
	// streaming says that the next read is likely to be large too, and is not for the leader to make.
	streaming bool

	posted sync.Mutex // is held from when a write goes into the outbox until all of it has been made
	failed error      // of such a write; guarded by posted

	mu sync.RWMutex // keeps Close from freeing fd for reuse under a system call
	fd int          // -1 once closed
}

// newPolled closes conn, if it succeeds. That alone takes a socket out of the
// runtime's epoll, which would wake a thread for each message.
func newPolled(conn net.Conn, l *loop) (*polled, error) {
	p := &polled{loop: l, local: conn.LocalAddr(), remote: conn.RemoteAddr()}
	p.in.woken, p.out.woken = make(chan struct{}, 1), make(chan struct{}, 1)
	var dupErr error
	err := control(conn, func(fd uintptr) { p.fd, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err = cmp.Or(err, dupErr); err != nil {
		return nil, err
	}
	if err := l.add(p); err != nil {
		_ = unix.Close(p.fd)
		return nil, err
	}
	if peer, ok := p.remote.(*net.TCPAddr); ok && peer.IP.IsLoopback() {
		// Loopback has no congestion to control, so the cheapest algorithm will do. Failing that, any will.
		_ = unix.SetsockoptString(p.fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno")
	}
	_ = conn.Close()
	return p, nil
}

func (p *polled) Read(data []byte) (int, error) {
	for len(data) > 0 {
		if p.drained {
			if p.in.await(); p.streaming {
				p.in.leave()
			}
		}
		if p.drained = false; p.in.expired.Load() {
			return 0, os.ErrDeadlineExceeded
		}
		n, err := p.transfer(unix.SYS_RECVFROM, data, 0)
		switch {
		case err == unix.EAGAIN: //nolint:errorlint // transfer does not wrap it
			p.drained = true
			continue
		case err != nil:
			return 0, os.NewSyscallError("read", err)
		case n == 0:
			return 0, io.EOF
		case n >= bulk:
			p.in.leave()
		}
		p.streaming = n >= bulk || p.streaming && n >= bulk/4
		p.drained = n < len(data) && !p.hungUp.Load()
		return n, nil
	}
	return 0, nil
}

// Write heeds its deadline only when it has to wait. The error of a small one may come from the next.
func (p *polled) Write(data []byte) (int, error) {
	if err := p.catchUp(); err != nil {
		return 0, err
	}
	if p.loop.outbox.post(p, data) {
		return len(data), nil
	}
	return p.write(data)
}

// catchUp returns once the write that was posted last has been made.
func (p *polled) catchUp() error {
	if !p.posted.TryLock() {
		if p.loop.outbox.flush(); !p.posted.TryLock() {
			p.loop.relieve()
			p.posted.Lock()
		}
	}
	defer p.posted.Unlock()
	return p.failed
}

// finish writes the rest of a parcel.
func (p *polled) finish(rest []byte) {
	defer p.posted.Unlock()
	_, p.failed = p.write(rest)
}

func (p *polled) write(data []byte) (written int, err error) {
	for written < len(data) {
		n, err := p.transfer(unix.SYS_SENDTO, data[written:], unix.MSG_NOSIGNAL)
		switch written += n; {
		case err == nil:
		case err != unix.EAGAIN: //nolint:errorlint // transfer does not wrap it
			return written, os.NewSyscallError("write", err)
		case p.out.expired.Load():
			return written, os.ErrDeadlineExceeded
		default:
			p.loop.relieve()
			p.out.await()
		}
	}
	return written, nil
}

// transfer does not tell the scheduler of its call, which never blocks.
func (p *polled) transfer(trap uintptr, data []byte, flags uintptr) (int, error) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	for p.fd >= 0 {
		n, _, errno := unix.RawSyscall6(trap, uintptr(p.fd), uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)), flags, 0, 0)
		if errno == 0 {
			return int(n), nil
		} else if errno != unix.EINTR {
			return 0, errno
		}
	}
	return 0, net.ErrClosed
}

func (p *polled) control(use func(fd uintptr)) error {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if p.fd < 0 {
		return net.ErrClosed
	}
	use(uintptr(p.fd))
	return nil
}

// Close waits for a posted write only if that has a deadline.
func (p *polled) Close() error {
	if p.loop.outbox.flush(); p.out.timed() {
		_ = p.catchUp()
	}
	p.mu.Lock()
	fd := p.fd
	p.fd = -1
	p.mu.Unlock()
	if fd < 0 {
		return net.ErrClosed
	}
	_ = p.SetDeadline(time.Time{})
	p.in.interrupt()
	p.out.interrupt()
	p.loop.remove(fd)
	return os.NewSyscallError("close", unix.Close(fd))
}

func (p *polled) LocalAddr() net.Addr  { return p.local }
func (p *polled) RemoteAddr() net.Addr { return p.remote }

func (p *polled) SetReadDeadline(at time.Time) error  { p.in.setDeadline(at); return nil }
func (p *polled) SetWriteDeadline(at time.Time) error { p.out.setDeadline(at); return nil }

func (p *polled) SetDeadline(at time.Time) error {
	p.in.setDeadline(at)
	p.out.setDeadline(at)
	return nil
}
