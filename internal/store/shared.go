package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
)

// Opinion implements judge.OpinionStore.
func (s *Store) Opinion(ctx context.Context, hash string) (answer string, found bool, err error) {
	answers, err := column[string](ctx, s, "SELECT answer FROM pgjudge.opinions WHERE hash = $1", hash)
	if err != nil || len(answers) == 0 {
		return "", false, err
	}
	return answers[0], true, nil
}

// SaveOpinion implements judge.OpinionStore. The first answer stands.
func (s *Store) SaveOpinion(ctx context.Context, hash, answer string) error {
	return s.exec(ctx, "INSERT INTO pgjudge.opinions (hash, answer) VALUES ($1, $2) ON CONFLICT DO NOTHING", hash, answer)
}

// Notes implements nl.NoteStore. The oldest comes first.
func (s *Store) Notes(ctx context.Context, database, user string) ([]string, error) {
	return column[string](ctx, s, "SELECT note FROM pgjudge.notes WHERE database = $1 AND user_name = $2 ORDER BY id", database, user)
}

// AddNote implements nl.NoteStore.
func (s *Store) AddNote(ctx context.Context, database, user, note string) error {
	digest := sha256.Sum256([]byte(note))
	return s.exec(ctx, "INSERT INTO pgjudge.notes (database, user_name, note, digest) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
		database, user, note, digest[:])
}

// RemoveNote implements nl.NoteStore.
func (s *Store) RemoveNote(ctx context.Context, database, user, note string) error {
	return s.exec(ctx, "DELETE FROM pgjudge.notes WHERE database = $1 AND user_name = $2 AND note = $3", database, user, note)
}

// PublishCancel passes a cancel request to every replica, this one included.
// The key is a secret, so only its digest travels.
func (s *Store) PublishCancel(ctx context.Context, key []byte) error {
	digest := sha256.Sum256(key)
	return s.exec(ctx, "SELECT pg_notify($1, $2)", cancelChannel, hex.EncodeToString(digest[:]))
}

// OnCancel names who is given the SHA-256 of each published key. It is called
// on a goroutine of its own.
func (s *Store) OnCancel(cancel func(digest [sha256.Size]byte)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onCancel = cancel
}

func (s *Store) cancelled(payload string) {
	s.mu.Lock()
	cancel := s.onCancel
	s.mu.Unlock()
	if digest, err := hex.DecodeString(payload); err == nil && len(digest) == sha256.Size && cancel != nil {
		go cancel([sha256.Size]byte(digest))
	}
}
