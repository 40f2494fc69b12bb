//go:build linux && (amd64 || arm64)

package wire

import (
	"bytes"
	"runtime"
	"sync"
)

// outbox sends the small writes of many sockets in one system call. A write to
// a local peer wakes it, and it tends to take the writer's core as soon as the
// call returns. One call for all therefore saves most of the context switches.
type outbox struct {
	mu      sync.Mutex
	aio     *aio
	parcels []parcel
	data    []byte // of all the parcels
}

// parcel is a write that has yet to be made. It holds its socket's writing
// lock, which keeps later writes behind it and fd open.
type parcel struct {
	from *socket
	fd   int
	data []byte
}

// newOutbox returns nil if the system does not allow one.
func newOutbox() *outbox {
	a, err := newAIO()
	if err != nil {
		return nil
	}
	return &outbox{aio: a}
}

// post takes over the caller's hold on s.writing, and copies data. Whoever
// finds the outbox empty lets every other ready goroutine run, and then sends
// what has gathered. So no write waits for a timer, or for traffic yet to come.
func (o *outbox) post(s *socket, data []byte) {
	if first := o.add(s, data); first {
		runtime.Gosched()
		o.sendAll()
	}
}

func (o *outbox) sendAll() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.send()
}

func (o *outbox) add(s *socket, data []byte) (first bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.parcels) == maxBatch {
		o.send()
	}
	start := len(o.data)
	o.data = append(o.data, data...)
	o.parcels = append(o.parcels, parcel{from: s, fd: s.fd, data: o.data[start:]})
	return len(o.parcels) == 1
}

// send never waits for a peer. What one does not take at once is left to an
// ordinary write, which also finds out why.
func (o *outbox) send() {
	err := o.aio.write(o.parcels)
	for _, p := range o.parcels {
		p.from.failed = err
		if err == nil && len(p.data) > 0 {
			go p.from.finish(bytes.Clone(p.data))
		} else {
			p.from.writing.Unlock()
		}
	}
	clear(o.parcels)
	o.parcels, o.data = o.parcels[:0], o.data[:0]
}
