package proxy

import (
	"context"
	"crypto/sha256"
	"maps"
	"slices"
	"sync"
	"time"
)

// roster lists the sessions that are logged in.
type roster struct {
	mu     sync.Mutex
	keys   map[*session]digest
	byKey  map[digest]*session
	byUser map[string]int
}

// digest is the SHA-256 of a cancel key. Looking that up, and not the key,
// leaks nothing through timing, and it is all that replicas tell each other.
type digest = [sha256.Size]byte

// add reports false if the user already has as many connections as allowed.
func (r *roster) add(s *session) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if limit := s.limits.Connections; limit > 0 && r.byUser[s.user] >= limit {
		return false
	}
	if r.keys == nil {
		r.keys, r.byKey, r.byUser = map[*session]digest{}, map[digest]*session{}, map[string]int{}
	}
	key := sha256.Sum256(s.server.CancelKey)
	r.keys[s], r.byKey[key] = key, s
	r.byUser[s.user]++
	return true
}

func (r *roster) remove(s *session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key, listed := r.keys[s]
	if !listed {
		return
	}
	delete(r.keys, s)
	delete(r.byKey, key)
	if r.byUser[s.user]--; r.byUser[s.user] == 0 {
		delete(r.byUser, s.user)
	}
}

func (r *roster) find(key digest) *session {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byKey[key]
}

func (r *roster) all() []*session {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.keys))
}

// cancelTimeout bounds the passing on of one cancel request.
const cancelTimeout = 5 * time.Second

// cancel serves a cancel request. Only one replica may act on it: a second
// cancel could come late, and hit the client's next statement.
func (srv *Server) cancel(key []byte) {
	if srv.Cancel(sha256.Sum256(key)) {
		return
	}
	ctx, stop := context.WithTimeout(srv.closed, cancelTimeout)
	defer stop()
	if share := srv.options.ShareCancel; share != nil && share(ctx, key) == nil {
		return
	}
	if err := srv.upstream.Cancel(context.WithoutCancel(ctx), key); err != nil {
		srv.log.Warn("cannot pass on a cancel request", "error", err)
	}
}

// Cancel stops the statement of the connection whose cancel key has that
// SHA-256, and reports whether this Server holds it. It is the receiving end
// of [Options].ShareCancel.
func (srv *Server) Cancel(keyDigest [sha256.Size]byte) bool {
	s := srv.sessions.find(keyDigest)
	if s == nil {
		return false
	}
	// The wait is picked now and ended last, so that neither half of the cancel can hit a later statement.
	s.cancelled.Store(true)
	endWait := s.interrupt.Load()
	s.cancelUpstream()
	if endWait != nil {
		(*endWait)(errCancelled)
	}
	return true
}

func (s *session) cancelUpstream() {
	ctx, stop := context.WithTimeout(context.Background(), cancelTimeout)
	defer stop()
	if err := s.server.Cancel(ctx); err != nil {
		s.log.Warn("cannot cancel the statement upstream", "error", err)
	}
}
