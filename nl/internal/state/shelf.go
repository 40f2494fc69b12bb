package state

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Shelf keeps up to Capacity values, a file each, under keys made by Digest.
// With no Folder it keeps nothing.
type Shelf[T any] struct {
	Folder   string
	Capacity int
}

func (s Shelf[T]) path(key string) string { return filepath.Join(s.Folder, key+".json") }

// Get returns the value under key, or nil.
func (s Shelf[T]) Get(key string) (*T, error) {
	if s.Folder == "" {
		return nil, nil
	}
	value, err := load[*T](s.path(key))
	if value != nil {
		// The time only orders evictions, so a read-only folder can still serve.
		_ = os.Chtimes(s.path(key), time.Time{}, time.Now())
	}
	return value, err
}

// Put stores a value, and makes room by dropping those longest unused.
func (s Shelf[T]) Put(key string, value *T) error {
	if s.Folder == "" {
		return nil
	}
	if err := save(s.path(key), value); err != nil {
		return err
	}
	entries, err := os.ReadDir(s.Folder)
	if err != nil || len(entries) <= s.Capacity {
		return err
	}
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, file := range files[min(len(files), s.Capacity-s.Capacity/10):] {
		if err := os.Remove(filepath.Join(s.Folder, file.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
