package wire

import "sync"

// Each Reader and Writer owns a small buffer, which is all that an idle
// connection costs, and borrows a large one while bulk data flows.
const (
	smallBuffer = 2 << 10
	largeBuffer = 128 << 10
)

var largeBuffers = sync.Pool{New: func() any { return new([largeBuffer]byte) }}

func borrowBuffer() []byte { return largeBuffers.Get().(*[largeBuffer]byte)[:] }

// returnBuffer takes back a borrowed buffer, and ignores any other.
func returnBuffer(buf []byte) {
	if cap(buf) == largeBuffer {
		largeBuffers.Put((*[largeBuffer]byte)(buf[:largeBuffer]))
	}
}
