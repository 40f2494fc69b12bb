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
	p := newPacer(false)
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
	p, sockets := newPacer(false), make([]socket, crowd)
	for i := range sockets {
		if first, again := p.count(&sockets[i]), p.count(&sockets[i]); first != i+1 || again != i+1 {
			t.Fatalf("%d sockets counted as %d, then %d", i+1, first, again)
		}
	}
	for written := 2 * crowd; written < 3*window; written++ {
		want := crowd
		if written >= 2*window {
			want = lone
		}
		if busy := p.count(&sockets[written%lone]); busy != want {
			t.Fatalf("after %d writes %d sockets count as busy, want %d", written, busy, want)
		}
	}
}

func TestOnlyALoneLocalConversationLingers(t *testing.T) {
	for _, c := range []struct {
		name          string
		busy          int
		remote, flush bool
		want          bool
	}{
		{name: "lone", busy: lone, want: true},
		{name: "in company", busy: lone + 1},
		{name: "remote", busy: lone, remote: true},
		{name: "not about to wait", busy: lone, flush: true},
	} {
		p := newPacer(true)
		near, _ := pacedPair(t, p)
		p.wasBusy, near.loopback = c.busy, near.loopback && !c.remote
		w := newWriter(near)
		flush := w.FlushSoon
		if c.flush {
			flush = w.Flush
		}
		if err := errors.Join(w.Write([]byte("no answer comes")), flush()); err != nil {
			t.Fatal(err)
		}
		if lingered := p.lingerer.rest > 0; lingered != c.want {
			t.Errorf("%s: lingered is %v", c.name, lingered)
		}
	}
}

func TestLingeringEndsWhenEitherSideSpeaks(t *testing.T) {
	for speaker := range lone {
		l := newLingerer()
		var near [lone]*socket
		var far [lone]*net.TCPConn
		for i := range lone {
			near[i], far[i] = pacedPair(t, nil)
		}
		l.linger(near[0].fd)
		l.limit, l.backoff = time.Minute, backoff{rest: 4}
		_, _ = far[speaker].Write([]byte("answer"))
		if l.linger(near[1].fd); l.rest != 2 {
			t.Errorf("side %d was not heard", speaker)
		}
		wantRead(t, near[speaker], "answer")
	}
}

func TestLingeringThatNeverPaysBecomesRare(t *testing.T) {
	var b backoff
	tries := func(turns int, paid bool) (n int) {
		for range turns {
			if !b.resting() {
				n++
				b.record(paid)
			}
		}
		return n
	}
	tries(2*maxRest, false)
	if n := tries(10*(maxRest+1), false); n != 10 {
		t.Errorf("%d tries in vain, want 10", n)
	}
	if n := tries(1000+maxRest, true); n < 1000 {
		t.Errorf("only %d tries once they paid", n)
	}
}
