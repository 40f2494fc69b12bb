package wire

import (
	"crypto/tls"
	"net"

	"github.com/jackc/pgx/v5/pgproto3"
)

// Writer gathers messages so that a burst of them costs one system call. Its
// first error is final. It belongs to one goroutine at a time.
type Writer struct {
	conn  net.Conn
	paced pacedConn // conn, or the one under its TLS; may be nil
	small []byte
	buf   []byte
	err   error
}

// pacedConn is a connection that can choose the cheapest moment for a write.
type pacedConn interface {
	pace(on bool)  // while on, Write may return before it has written
	settle() error // waits for such a write
}

func newWriter(conn net.Conn) *Writer {
	small := make([]byte, 0, smallBuffer)
	w := &Writer{conn: conn, small: small, buf: small}
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	w.paced, _ = conn.(pacedConn)
	return w
}

// Write adds bytes that are already framed.
func (w *Writer) Write(data []byte) error {
	if len(data) > cap(w.buf)-len(w.buf) {
		if len(w.buf)+len(data) > largeBuffer && w.flush() != nil {
			return w.err
		}
		if len(data) > largeBuffer {
			_, w.err = w.conn.Write(data)
			return w.err
		}
		w.buf = append(borrowBuffer()[:0], w.buf...)
	}
	w.buf = append(w.buf, data...)
	return w.err
}

// Send encodes messages and adds them.
func (w *Writer) Send(messages ...pgproto3.Message) error {
	for _, message := range messages {
		data, err := message.Encode(nil)
		if err != nil {
			return err
		}
		if err := w.Write(data); err != nil {
			return err
		}
	}
	return nil
}

// Flush writes what has been added to the network.
func (w *Writer) Flush() error {
	if w.flush() == nil && w.paced != nil {
		w.err = w.paced.settle()
	}
	return w.err
}

// FlushSoon is Flush for a goroutine that is about to wait. The write needs no
// further call, but may be made just after this one returns, along with those
// of other connections. The next write or Flush then reports its error. Use
// Flush before closing the connection.
func (w *Writer) FlushSoon() error {
	if w.paced != nil && len(w.buf) > 0 {
		w.paced.pace(true)
		defer w.paced.pace(false)
	}
	return w.flush()
}

func (w *Writer) flush() error {
	if len(w.buf) > 0 && w.err == nil {
		_, w.err = w.conn.Write(w.buf)
	}
	returnBuffer(w.buf)
	w.buf = w.small
	return w.err
}

// sendNow is Send and Flush, for the steps of a login.
func (w *Writer) sendNow(messages ...pgproto3.Message) error {
	if err := w.Send(messages...); err != nil {
		return err
	}
	return w.Flush()
}
