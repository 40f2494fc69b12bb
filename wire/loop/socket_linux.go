package loop

import (
	"iter"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const fewestThreads = 4

// MakeRoom gives a process with two or three cores the threads of one with four, unless GOMAXPROCS is set. With
// fewer, heavy work waits for the leader's thread. It still has one loop: a second would halve each round's batch.
func MakeRoom() {
	if threads := runtime.GOMAXPROCS(0); os.Getenv("GOMAXPROCS") == "" && threads > 1 && threads < fewestThreads {
		loops.single.Store(true)
		runtime.GOMAXPROCS(fewestThreads)
	}
}

// Join moves sockets to one loop, without their deadlines. Nothing else may be
// using them. One that cannot be moved, for want of descriptors, works as before.
func Join(sockets ...*Socket) {
	if runtime.GOMAXPROCS(0) == 1 { // the leader's wait would hold up every other goroutine
		return
	}
	l, err := loops.acquire()
	if err != nil {
		return
	}
	defer loops.release(l)
	for _, s := range sockets {
		if p, err := newPolled(s.Conn, l); err == nil {
			s.Conn, s.polled = p, p
		}
	}
}

// Go starts the socket's reader. Until done is called, nothing else may read, except under [Socket.Lend].
func (s *Socket) Go(reader, done func()) {
	if s.polled == nil {
		go func() { reader(); done() }()
		return
	}
	in := &s.polled.in
	in.resume, _ = iter.Pull(func(yield func(struct{}) bool) {
		in.yield = yield
		reader()
		in.yield = nil
		done()
	})
	go in.run(false)
}

// Lend is for a reader that is about to block or do long work. It frees the loop
// for other sockets, and lets another goroutine read until the reader calls takeBack.
func (s *Socket) Lend() (takeBack func()) {
	if s.polled == nil {
		return func() {}
	}
	in := &s.polled.in
	in.leave()
	yield := in.yield
	in.yield = nil
	return func() { in.yield = yield }
}

// Backlog reads nothing, so any goroutine may call it.
func (s *Socket) Backlog() (backlog Backlog) {
	_ = control(s.Conn, func(fd uintptr) { // fails only once it is closed
		polled := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN | unix.POLLRDHUP}}
		if ready, _ := unix.Poll(polled, 0); ready > 0 {
			if backlog = Unread; polled[0].Revents&(unix.POLLRDHUP|unix.POLLHUP|unix.POLLERR) != 0 {
				backlog = HungUp
			}
		}
	})
	return backlog
}

// control calls use with a connection's descriptor, which stays open meanwhile.
func control(conn any, use func(fd uintptr)) error {
	switch conn := conn.(type) {
	case *polled:
		return conn.control(use)
	case syscall.Conn:
		raw, err := conn.SyscallConn()
		if err != nil {
			return err
		}
		return raw.Control(use)
	}
	return syscall.ENOTSOCK
}
