//go:build !linux

package loop

type polled struct{}

// MakeRoom does nothing. On Linux it adds threads for the loops.
func MakeRoom() {}

// Join does nothing. On Linux it moves sockets to a loop.
func Join(...*Socket) {}

// Go starts the socket's reader, and calls done after it.
func (*Socket) Go(reader, done func()) { go func() { reader(); done() }() }

// Lend does nothing, since any goroutine may read.
func (*Socket) Lend() (takeBack func()) { return func() {} }

// Backlog is Nothing, since only Linux tells.
func (*Socket) Backlog() Backlog { return Nothing }
