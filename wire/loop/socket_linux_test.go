package loop

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
)

func TestMain(m *testing.M) {
	runtime.GOMAXPROCS(2) // one loop for all
	goleak.VerifyTestMain(m)
}

// joinedPair returns the two ends of a TCP connection, the first one on a loop.
func joinedPair(t *testing.T) (*Socket, *net.TCPConn) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	far, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	if err != nil {
		t.Fatal(err)
	}
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	near := Wrap(accepted)
	if Join(near); near.polled == nil {
		t.Fatal("it has not joined")
	}
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	_ = near.SetDeadline(time.Now().Add(time.Minute))
	return near, far
}

func TestHangUpThatComesWithTheLastDataIsNoticed(t *testing.T) {
	for _, linger := range []int{-1, 0} { // a close, and a reset
		near, far := joinedPair(t)
		_, _ = far.Write([]byte("last words"))
		_, _ = far.SetLinger(linger), far.Close()
		time.Sleep(20 * time.Millisecond) // so that both have arrived, and given their one sign
		if got, err := io.ReadAll(near); errors.Is(err, os.ErrDeadlineExceeded) || (linger < 0 && string(got) != "last words") {
			t.Errorf("linger %d: got %q, %v", linger, got, err)
		}
	}
}

func TestSocketKeepsItsDeadlines(t *testing.T) {
	near, far := joinedPair(t)
	buf := make([]byte, 10)
	for _, wait := range []time.Duration{-time.Second, 50 * time.Millisecond} {
		_, _ = far.Write([]byte("a"))
		if n, err := near.Read(buf); n != 1 {
			t.Fatal(n, err)
		}
		deadline := time.Now().Add(wait)
		_ = near.SetReadDeadline(deadline)
		if _, err := near.Read(buf); !errors.Is(err, os.ErrDeadlineExceeded) || time.Now().Before(deadline) {
			t.Fatalf("got %v, %v before the deadline", err, time.Until(deadline))
		}
		_ = near.SetReadDeadline(time.Time{})
	}
}

func TestSocketCarriesBulkAndClosesUnderAWait(t *testing.T) {
	near, far := joinedPair(t)
	sent := make([]byte, 16<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() { _, _ = io.CopyN(far, far, int64(len(sent))) }()
	go func() { _, _ = near.Write(sent) }()
	echoed := make([]byte, len(sent))
	if _, err := io.ReadFull(near, echoed); err != nil || !bytes.Equal(echoed, sent) {
		t.Fatal("the echo differs", err)
	}
	ended := make(chan error, 2)
	go func() { _, err := near.Read(echoed); ended <- err }()
	go func() { _, err := near.Write(sent); ended <- err }() // nobody reads it
	time.Sleep(20 * time.Millisecond)
	if err := near.Close(); err != nil || <-ended == nil || <-ended == nil {
		t.Fatal("a call outlived Close", err)
	}
}

// echo has near's reader send each byte back, after it has called work. It returns a channel that closes with the reader.
func echo(near *Socket, work func()) <-chan struct{} {
	done := make(chan struct{})
	near.Go(func() {
		for buf := make([]byte, 1); ; {
			if _, err := near.Read(buf); err != nil {
				return
			}
			work()
			_, _ = near.Write(buf)
		}
	}, func() { close(done) })
	return done
}

func roundTrip(far net.Conn, sent byte) error {
	_ = far.SetDeadline(time.Now().Add(time.Minute))
	buf := []byte{sent}
	if _, err := far.Write(buf); err != nil {
		return err
	}
	if _, err := far.Read(buf); err != nil || buf[0] == sent {
		return err
	}
	return errors.New("another byte came back")
}

func TestReaderThatBlocksUnannouncedHoldsUpOnlyItself(t *testing.T) {
	stuck, stuckPeer := joinedPair(t)
	other, otherPeer := joinedPair(t)
	blocked, release := make(chan struct{}), make(chan struct{})
	echo(stuck, func() { blocked <- struct{}{}; <-release })
	echo(other, func() {})
	for round := range byte(3) {
		time.Sleep(5 * patience) // so that the supervisor has left, and the leader is what resumes the reader
		answered := make(chan error)
		go func() { answered <- roundTrip(stuckPeer, round) }()
		<-blocked
		err := roundTrip(otherPeer, round)
		release <- struct{}{}
		if err = errors.Join(err, <-answered); err != nil {
			t.Fatal(err)
		}
	}
}

func TestNoWakingIsLostWhileLeadersChange(t *testing.T) {
	const clients = 8
	ended := make(chan error, clients)
	for seed := range uint64(clients) {
		near, far := joinedPair(t)
		random := rand.New(rand.NewPCG(seed, 0))
		done := echo(near, func() {
			switch random.IntN(8) {
			case 0:
				near.polled.loop.relieve()
				runtime.Gosched()
			case 1:
				takeBack := near.Lend()
				interrupted := make(chan struct{})
				go func() { _, _ = near.Read(make([]byte, 1)); close(interrupted) }()
				_ = near.SetReadDeadline(time.Now())
				<-interrupted
				_ = near.SetReadDeadline(time.Time{})
				takeBack()
			}
		})
		go func() {
			var err error
			for i := 0; i < 1000 && err == nil; i++ {
				err = roundTrip(far, byte(i))
			}
			_ = near.Close() // which must end a reader that waits
			<-done
			ended <- err
		}()
	}
	for range clients {
		if err := <-ended; err != nil {
			t.Error(err)
		}
	}
}

func TestPostedWritesArriveWholeAndInOrder(t *testing.T) {
	sent := make([]byte, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	var peers []*net.TCPConn
	for seed := range uint64(3) {
		near, far := joinedPair(t)
		peers = append(peers, far)
		_ = near.polled.control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_SNDBUF, 64<<10) })
		go func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for rest := sent; len(rest) > 0; {
				part := bytes.Clone(rest[:min(len(rest), 1+random.IntN(parcelSize+500))])
				near.polled.loop.outbox.gather()
				_, _ = near.Write(part)
				rest = rest[len(part):]
				clear(part)
			}
			_ = near.Close()
		}()
	}
	for i, far := range peers { // the later ones' buffers fill meanwhile
		if got, err := io.ReadAll(far); err != nil || !bytes.Equal(got, sent) {
			t.Errorf("peer %d got %d bytes that differ: %v", i, len(got), err)
		}
	}
}

func TestAPostedWriteThatFailsFailsTheNext(t *testing.T) {
	near, far := joinedPair(t)
	_, _ = far.SetLinger(0), far.Close()
	if _, err := near.Read(make([]byte, 1)); err == nil {
		t.Fatal("the reset has not arrived")
	}
	near.polled.loop.outbox.gather()
	_, _ = near.Write([]byte("a"))
	near.polled.loop.outbox.gather()
	if _, err := near.Write([]byte("b")); !errors.Is(err, unix.EPIPE) {
		t.Fatal(err)
	}
}

func TestRoomAddsThreadsOnFewCoresButNoLoop(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, c := range []struct {
		chosen                string
		found, threads, loops int
	}{{"", 1, 1, 1}, {"", 2, 4, 1}, {"", 3, 4, 1}, {"", 4, 4, 2}, {"", 8, 8, 4}, {"2", 2, 2, 1}, {"4", 4, 4, 2}} {
		t.Setenv("GOMAXPROCS", c.chosen)
		runtime.GOMAXPROCS(c.found)
		if MakeRoom(); runtime.GOMAXPROCS(0) != c.threads || loops.most() != c.loops {
			t.Errorf("%+v: got %d threads and %d loops", c, runtime.GOMAXPROCS(0), loops.most())
		}
		loops.single.Store(false)
	}
}

func TestBacklogTellsDataFromAHangUp(t *testing.T) {
	near, far := joinedPair(t)
	for _, step := range []struct {
		do   func()
		want Backlog
	}{{func() {}, Nothing}, {func() { _, _ = far.Write([]byte("a")) }, Unread}, {func() { _ = far.Close() }, HungUp}} {
		step.do()
		for deadline := time.Now().Add(time.Minute); near.Backlog() != step.want; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("got %d, want %d", near.Backlog(), step.want)
			}
		}
	}
}
