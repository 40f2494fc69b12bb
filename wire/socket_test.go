package wire

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// tunedPair returns the two ends of a TCP connection, the first one tuned.
func tunedPair(t *testing.T) (net.Conn, *net.TCPConn) {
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
	near := Tune(accepted)
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	_ = near.SetDeadline(time.Now().Add(time.Minute))
	return near, far
}

func TestHangUpThatComesWithTheLastDataIsNoticed(t *testing.T) {
	for _, linger := range []int{-1, 0} { // a close, and a reset
		near, far := tunedPair(t)
		_, _ = far.Write([]byte("last words"))
		_, _ = far.SetLinger(linger), far.Close()
		time.Sleep(20 * time.Millisecond) // so that both have arrived, and given their one sign
		if got, err := io.ReadAll(near); errors.Is(err, os.ErrDeadlineExceeded) || (linger < 0 && string(got) != "last words") {
			t.Errorf("linger %d: got %q, %v", linger, got, err)
		}
	}
}

func TestTunedConnectionKeepsItsDeadlines(t *testing.T) {
	near, far := tunedPair(t)
	buf := make([]byte, 10)
	for _, wait := range []time.Duration{-time.Second, 400 * time.Millisecond} { // before and after a recheck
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

func TestTunedConnectionCarriesBulkAndClosesUnderAWait(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	near, far := tunedPair(t)
	sent := frame('d', 16<<20)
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
