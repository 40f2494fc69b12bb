//go:build linux && (amd64 || arm64)

package wire

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// pacedPair is tunedPair under a pacer of the test's own.
func pacedPair(t *testing.T, p *pacer) (*socket, *net.TCPConn) {
	t.Helper()
	near, far := tunedPair(t)
	_ = far.SetDeadline(time.Now().Add(time.Minute))
	s := near.(*socket)
	s.pacer = p
	return s, far
}

// crowdedPacer posts every write that it may, for the next window of them.
func crowdedPacer(t *testing.T) *pacer {
	t.Helper()
	p := newPacer()
	if p.outbox() == nil {
		t.Skip("this system does not allow io_submit on sockets")
	}
	p.wasBusy = crowd
	return p
}

// holdOutbox leaves each write in the outbox until send is called, as if another
// goroutine had posted first and had yet to run again.
func holdOutbox(t *testing.T, p *pacer) (send func()) {
	t.Helper()
	first, _ := pacedPair(t, p)
	first.writing.Lock()
	p.outbox().add(first, []byte("first"))
	send = sync.OnceFunc(p.outbox().sendAll)
	t.Cleanup(send)
	return send
}

func writeSoon(w *Writer, data string) error {
	return errors.Join(w.Write([]byte(data)), w.FlushSoon())
}

func wantRead(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != want {
		t.Fatalf("read %.40q, %v; want %.40q", got, err, want)
	}
}

// fill writes until the peer's and the kernel's buffers take no more.
func fill(t *testing.T, s *socket) (written int) {
	t.Helper()
	for n := 1; n > 0; written += n {
		_ = s.SetWriteDeadline(time.Now().Add(50 * time.Millisecond))
		n, _ = s.Write(make([]byte, 1<<20))
	}
	_ = s.SetWriteDeadline(time.Now().Add(time.Minute))
	return written
}

func TestCrowdGetsItsOwnBytesInOrder(t *testing.T) {
	for _, threads := range []int{1, 4} { // the number may grow while sockets are open
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(threads))
		p := crowdedPacer(t)
		var all sync.WaitGroup
		for seed := range uint64(2*maxBatch + 1) {
			near, far := pacedPair(t, p)
			random := rand.New(rand.NewPCG(seed, 0))
			sent := make([]byte, 50_000)
			for i := range sent {
				sent[i] = byte(random.Uint32())
			}
			all.Go(func() {
				w := newWriter(near)
				for chunk := range slices.Chunk(sent, 1+random.IntN(2*smallBuffer)) {
					cut := random.IntN(len(chunk))
					_, _ = writeSoon(w, string(chunk[:cut])), writeSoon(w, string(chunk[cut:]))
				}
				if err := errors.Join(w.Flush(), near.Close()); err != nil {
					t.Error(err)
				}
			})
			all.Go(func() {
				if got, err := io.ReadAll(far); err != nil || !bytes.Equal(got, sent) {
					t.Errorf("socket %d got %d bytes that differ, %v", seed, len(got), err)
				}
			})
		}
		all.Wait()
	}
}

func TestPostedWriteNeedsNoFurtherCall(t *testing.T) {
	near, far := pacedPair(t, crowdedPacer(t))
	if err := writeSoon(newWriter(near), "alone"); err != nil {
		t.Fatal(err)
	}
	wantRead(t, far, "alone")
}

func TestWhatFollowsAPostedWriteWaitsForIt(t *testing.T) {
	for name, follow := range map[string]func(*Writer) error{
		"Flush": (*Writer).Flush,
		"Write": func(w *Writer) error { _, err := w.conn.Write([]byte("later")); return err },
		"Close": func(w *Writer) error { return w.conn.Close() },
	} {
		p := crowdedPacer(t)
		near, far := pacedPair(t, p)
		send, w := holdOutbox(t, p), newWriter(near)
		if err := writeSoon(w, "posted"); err != nil {
			t.Fatal(err)
		}
		followed := make(chan error, 1)
		go func() { followed <- follow(w) }()
		select {
		case <-followed:
			t.Fatalf("%s returned before the posted write was made", name)
		case <-time.After(20 * time.Millisecond):
		}
		send()
		if err := <-followed; err != nil {
			t.Fatal(name, err)
		}
		wantRead(t, far, "posted")
	}
}

func TestPeerThatDoesNotReadHoldsUpOnlyItself(t *testing.T) {
	p := crowdedPacer(t)
	stuck, stuckFar := pacedPair(t, p)
	other, otherFar := pacedPair(t, p)
	backlog, send := fill(t, stuck), holdOutbox(t, p)
	w := newWriter(stuck)
	if err := errors.Join(writeSoon(w, "behind"), writeSoon(newWriter(other), "beside")); err != nil {
		t.Fatal(err)
	}
	send()
	wantRead(t, otherFar, "beside")
	if err := writeSoon(newWriter(other), "reuses the outbox's memory"); err != nil {
		t.Fatal(err)
	}
	wantRead(t, stuckFar, string(make([]byte, backlog))+"behind")
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
}

func TestStuckPostedWriteEndsWithADeadlineOrClose(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	for _, end := range []func(*socket) error{
		func(s *socket) error { return s.SetWriteDeadline(time.Now()) },
		(*socket).Close,
	} {
		near, _ := pacedPair(t, crowdedPacer(t))
		fill(t, near)
		w := newWriter(near)
		if err := errors.Join(writeSoon(w, "never read"), end(near)); err != nil {
			t.Fatal(err)
		}
		if err := w.Flush(); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("Flush gave %v", err)
		}
		_ = near.Close()
	}
}

func TestPostedWritesErrorReachesTheNextCall(t *testing.T) {
	p := crowdedPacer(t)
	near, far := pacedPair(t, p)
	_, _ = far.SetLinger(0), far.Close()
	_, _ = near.Read(make([]byte, 1)) // the reset has arrived
	w := newWriter(near)
	if err := writeSoon(w, "lost"); err != nil {
		t.Fatal("the write was not posted:", err)
	}
	if writeSoon(w, "next") == nil || newWriter(near).Flush() == nil {
		t.Error("the failure went unreported")
	}
}

func TestCrowdIsServedWithoutAnOutbox(t *testing.T) {
	p := &pacer{outbox: func() *outbox { return nil }, round: 1, wasBusy: crowd}
	near, far := pacedPair(t, p)
	if err := writeSoon(newWriter(near), "plain"); err != nil {
		t.Fatal(err)
	}
	wantRead(t, far, "plain")
}

func TestBusySocketsAreCountedAtOnceAndForgottenInTwoWindows(t *testing.T) {
	p, sockets := newPacer(), make([]socket, crowd)
	for i := range sockets {
		if first, again := p.count(&sockets[i]), p.count(&sockets[i]); first != i+1 || again != i+1 {
			t.Fatalf("%d sockets counted as %d, then %d", i+1, first, again)
		}
	}
	for written := 2 * crowd; written < 3*window; written++ {
		want := crowd
		if written >= 2*window {
			want = 2
		}
		if busy := p.count(&sockets[written%2]); busy != want {
			t.Fatalf("after %d writes %d sockets count as busy, want %d", written, busy, want)
		}
	}
}

func TestOnlyASmallWriteBeforeAWaitInACrowdIsPosted(t *testing.T) {
	for name, c := range map[string]struct {
		busy, size  int
		waits, want bool
	}{
		"all three":         {crowd, smallBuffer, true, true},
		"too few":           {crowd - 1, smallBuffer, true, false},
		"too large":         {crowd, smallBuffer + 1, true, false},
		"not about to wait": {crowd, smallBuffer, false, false},
	} {
		p, s := crowdedPacer(t), new(socket)
		p.wasBusy = c.busy
		s.pace(c.waits)
		if posted := p.outboxFor(s, c.size) != nil; posted != c.want {
			t.Errorf("%s: posted is %v", name, posted)
		}
	}
}
