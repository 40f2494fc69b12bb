package state

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
)

// Notes keeps one file for each user of each database. With no Folder it holds
// no notes and accepts none.
type Notes struct {
	Folder string

	writing sync.Mutex // guards a file from its reading to its replacement
}

type notebook struct {
	Database string   `json:"database"`
	User     string   `json:"user"`
	Notes    []string `json:"notes"`
}

func (n *Notes) path(database, user string) string {
	return filepath.Join(n.Folder, "notes", Digest(database, user)+".json")
}

// Notes returns a user's notes, oldest first.
func (n *Notes) Notes(_ context.Context, database, user string) ([]string, error) {
	if n.Folder == "" {
		return nil, nil
	}
	book, err := load[notebook](n.path(database, user))
	return book.Notes, err
}

// AddNote keeps a note, once.
func (n *Notes) AddNote(ctx context.Context, database, user, note string) error {
	return n.rewrite(ctx, database, user, note, note)
}

// RemoveNote drops a note.
func (n *Notes) RemoveNote(ctx context.Context, database, user, note string) error {
	return n.rewrite(ctx, database, user, note)
}

func (n *Notes) rewrite(ctx context.Context, database, user, drop string, add ...string) error {
	if n.Folder == "" {
		return errNoFolder
	}
	n.writing.Lock()
	defer n.writing.Unlock()
	notes, err := n.Notes(ctx, database, user)
	if err != nil {
		return err
	}
	notes = slices.DeleteFunc(notes, func(note string) bool { return note == drop })
	return save(n.path(database, user), notebook{database, user, append(notes, add...)})
}
