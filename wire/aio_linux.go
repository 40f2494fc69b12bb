//go:build linux && (amd64 || arm64)

package wire

import (
	"errors"
	"os"
	"syscall"
	"unsafe"
)

// maxBatch is the most writes that one system call carries.
const maxBatch = 64

// aio writes to many sockets in one call of io_submit(2). Despite the name,
// Linux does each write before that call returns, and the sockets never block.
// io_uring would do as well, but container runtimes forbid it by default.
type aio struct {
	context uintptr
	blocks  [maxBatch]iocb
	list    [maxBatch]*iocb
	events  [maxBatch]ioEvent
}

// iocb and ioEvent have the layouts of linux/aio_abi.h on a little-endian machine.
type iocb struct {
	index     uint64
	_         uint64
	operation uint16
	_         int16
	fd        uint32
	data      *byte
	size      uint64
	_         [3]uint64
}

type ioEvent struct {
	index  uint64
	_      uint64
	result int64 // bytes written, or an errno negated
	_      int64
}

const iocbWrite = 1

// newAIO fails where a kernel or a sandbox cannot write to sockets this way.
func newAIO() (*aio, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	defer func() { _, _ = syscall.Close(pair[0]), syscall.Close(pair[1]) }()
	a := new(aio)
	if _, _, errno := syscall.Syscall(syscall.SYS_IO_SETUP, maxBatch, uintptr(unsafe.Pointer(&a.context)), 0); errno != 0 {
		return nil, os.NewSyscallError("io_setup", errno)
	}
	trial := []parcel{{fd: pair[0], data: []byte{0}}}
	if err := a.write(trial); err != nil || len(trial[0].data) > 0 {
		_, _, _ = syscall.Syscall(syscall.SYS_IO_DESTROY, a.context, 0, 0)
		return nil, errors.Join(errors.ErrUnsupported, err)
	}
	return a, nil
}

// write cuts from each parcel what the kernel took of it, which is nothing if
// that write failed. After an error it is unknown what was written.
func (a *aio) write(parcels []parcel) error {
	for i, p := range parcels {
		a.blocks[i] = iocb{index: uint64(i), operation: iocbWrite, fd: uint32(p.fd), data: unsafe.SliceData(p.data), size: uint64(len(p.data))}
		a.list[i] = &a.blocks[i]
	}
	pending, _, errno := syscall.RawSyscall(syscall.SYS_IO_SUBMIT, a.context, uintptr(len(parcels)), uintptr(unsafe.Pointer(&a.list)))
	if errno != 0 {
		return nil // it began none of them
	}
	for pending > 0 {
		done, _, errno := syscall.RawSyscall6(syscall.SYS_IO_GETEVENTS, a.context, pending, pending, uintptr(unsafe.Pointer(&a.events)), 0, 0)
		if errno == syscall.EINTR {
			continue
		}
		if errno != 0 {
			return os.NewSyscallError("io_getevents", errno)
		}
		for _, event := range a.events[:done] {
			p := &parcels[event.index]
			p.data = p.data[max(event.result, 0):]
		}
		pending -= done
	}
	return nil
}
