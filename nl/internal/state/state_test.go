package state

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

func TestNotesAreNeverSeenHalfWritten(t *testing.T) {
	store := &Notes{Folder: t.TempDir()}
	var writers sync.WaitGroup
	for i := range 8 {
		writers.Go(func() {
			if err := store.AddNote(t.Context(), "db", "ann", strings.Repeat(strconv.Itoa(i), 50_000)); err != nil {
				t.Error(err)
			}
			if _, err := store.Notes(t.Context(), "db", "ann"); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	// This is what a crash in mid-write leaves behind.
	if err := os.WriteFile(filepath.Join(store.Folder, "notes", ".draft-1"), []byte(`{"vers`), 0o600); err != nil {
		t.Fatal(err)
	}
	restarted := &Notes{Folder: store.Folder}
	for user, want := range map[string]int{"ann": 8, "../ann": 0} {
		if notes, err := restarted.Notes(t.Context(), "db", user); err != nil || len(notes) != want {
			t.Errorf("%s has %d notes, %v", user, len(notes), err)
		}
	}
}

func TestAFileOfAnotherVersionIsLeftAlone(t *testing.T) {
	store := &Notes{Folder: t.TempDir()}
	if err := store.AddNote(t.Context(), "db", "ann", "one"); err != nil {
		t.Fatal(err)
	}
	future := []byte(`{"version": 2, "content": 7}`)
	if err := os.WriteFile(store.path("db", "ann"), future, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := store.AddNote(t.Context(), "db", "ann", "two"); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v", err)
	}
	if now, _ := os.ReadFile(store.path("db", "ann")); !slices.Equal(now, future) {
		t.Errorf("it became %s", now)
	}
}

func TestAShelfStaysWithinItsCapacity(t *testing.T) {
	shelf := Shelf[int]{Folder: t.TempDir(), Capacity: 3}
	for i := range 6 {
		if err := shelf.Put(Digest(strconv.Itoa(i)), &i); err != nil {
			t.Fatal(err)
		}
	}
	if files, _ := os.ReadDir(shelf.Folder); len(files) != 3 {
		t.Errorf("%d files", len(files))
	}
}
