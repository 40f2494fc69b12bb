package wire

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"testing"
	"time"
)

// memoryConn reads input at most chunk bytes at a time, and keeps what is written.
type memoryConn struct {
	net.Conn
	input  []byte
	chunk  int
	output bytes.Buffer
}

func (c *memoryConn) Read(p []byte) (int, error) {
	if len(c.input) == 0 {
		return 0, io.EOF
	}
	n := copy(p, c.input[:min(len(c.input), c.chunk)])
	c.input = c.input[n:]
	return n, nil
}

func (c *memoryConn) Write(p []byte) (int, error) { return c.output.Write(p) }

func frame(kind byte, size int) []byte {
	message := binary.BigEndian.AppendUint32([]byte{kind}, uint32(size+4))
	for i := range size {
		message = append(message, byte(i*7))
	}
	return message
}

// wholeMessages is the simplest possible framing, to check the Reader against.
func wholeMessages(input []byte) (messages [][]byte) {
	for len(input) >= headerSize {
		size := int(int32(binary.BigEndian.Uint32(input[1:]))) + 1
		if size < headerSize || size > len(input) {
			break
		}
		messages, input = append(messages, input[:size]), input[size:]
	}
	return messages
}

func FuzzFraming(f *testing.F) {
	f.Add(append(frame('Q', 9), frame('S', 0)...), uint16(1), uint8(0))
	f.Add([]byte{'Q', 0x7f, 0xff, 0xff, 0xff, 1}, uint16(9), uint8(0))
	f.Add([]byte{'Q', 0xff, 0xff, 0xff, 0xff}, uint16(9), uint8(1))
	f.Add(bytes.Repeat(frame('D', smallBuffer), 3), uint16(700), uint8(2))
	f.Fuzz(checkFraming)
}

func TestFramingAcrossBufferSizes(t *testing.T) {
	var input []byte
	for _, size := range []int{0, smallBuffer - headerSize, 3, smallBuffer, largeBuffer - headerSize, 1, largeBuffer, 5 * largeBuffer, 2} {
		input = append(input, frame('D', size)...)
	}
	for _, chunk := range []uint16{2, 1000, 65535} {
		for way := range uint8(3) {
			checkFraming(t, input, chunk, way)
		}
	}
}

// checkFraming takes, copies and discards messages in turn.
func checkFraming(t *testing.T, input []byte, chunk uint16, way uint8) {
	conn := &memoryConn{input: input, chunk: int(chunk) + 1}
	r, w := newReader(conn), newWriter(conn)
	var want []byte
	for i, message := range wholeMessages(input) {
		kind, size, err := r.Peek()
		if err != nil || kind != message[0] || size != len(message)-headerSize {
			t.Fatalf("message %d: got type %q, size %d, %v", i, kind, size, err)
		}
		switch (i + int(way)) % 3 {
		case 0:
			var taken Message
			if taken, err = r.Take(); err == nil {
				err = w.Write(taken)
			}
		case 1:
			err = r.CopyTo(w)
		default:
			err, message = r.Discard(), nil
		}
		if err != nil {
			t.Fatalf("message %d: %v", i, err)
		}
		want = append(want, message...)
		r.Shrink()
	}
	if err := w.Flush(); err != nil || !bytes.Equal(conn.output.Bytes(), want) {
		t.Fatalf("relayed %d bytes, want %d: %v", conn.output.Len(), len(want), err)
	}
	_, _, err := r.Peek()
	if err == nil {
		_, err = r.Take()
	}
	if err == nil || len(r.buf) > max(largeBuffer, 4*len(input)) {
		t.Fatalf("a partial message gave %v, with a buffer of %d bytes", err, len(r.buf))
	}
}

func TestWatchSeesAHangUpAndLosesNoBytes(t *testing.T) {
	near, far := net.Pipe()
	first, second := frame('Q', 10), frame('Q', 3*smallBuffer)
	go func() {
		_, _ = far.Write(first)
		_, _ = far.Write(second)
		_ = far.Close()
	}()
	r := newReader(near)
	take := func() Message {
		_, _, _ = r.Peek()
		message, err := r.Take()
		if err != nil {
			t.Fatal(err)
		}
		return message
	}
	held := take()
	hungUp := make(chan error, 1)
	stop := r.Watch(func(err error) { hungUp <- err })
	select {
	case <-hungUp:
	case <-time.After(time.Minute):
		t.Fatal("the hang-up went unnoticed")
	}
	stop()
	if !bytes.Equal(held, first) || !bytes.Equal(take(), second) {
		t.Fatal("watching changed a message")
	}
}
