package audit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// file appends whole lines to the file at a path.
type file struct {
	path   string
	handle *os.File
	info   os.FileInfo
	torn   bool // the last line lacks its end, after a crash or a full disk
}

func openFile(path string) (*file, error) {
	handle, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot open the audit log: %w", err)
	}
	info, err := handle.Stat()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open the audit log: %w", err), handle.Close())
	}
	if info.Mode().IsRegular() {
		syncFolder(filepath.Dir(path))
	}
	return &file{path: path, handle: handle, info: info, torn: info.Size() > 0 && !endsInNewline(path, info.Size())}, nil
}

// syncFolder makes a new file's name outlast a power cut. Not every file
// system allows it, and those that do not have no need of it.
func syncFolder(path string) {
	if folder, err := os.Open(path); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
}

func endsInNewline(path string, size int64) bool {
	reader, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = reader.Close() }()
	var last [1]byte
	_, err = reader.ReadAt(last[:], size-1)
	return err == nil && last[0] == '\n'
}

func (f *file) write(lines []byte) error {
	if f.torn {
		if _, err := f.handle.WriteString("\n"); err != nil {
			return err
		}
		f.torn = false
	}
	written, err := f.handle.Write(lines)
	f.torn = written > 0 && lines[written-1] != '\n'
	return err
}

// sync waits for the disk. A pipe or a terminal has none: what it has accepted
// is the reader's to keep.
func (f *file) sync() error {
	if !f.info.Mode().IsRegular() {
		return nil
	}
	return f.handle.Sync()
}

// moved reports whether the path no longer leads to the open file.
func (f *file) moved() bool {
	info, err := os.Stat(f.path)
	return err != nil || !os.SameFile(info, f.info)
}
