package catalog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxAge is how long a snapshot is trusted after a check of it began. The
	// promise is 2 seconds, and the rest is for the statement to reach the server.
	maxAge = 1800 * time.Millisecond
	// checkAge is when a snapshot in use is checked again, so that nobody has to wait.
	checkAge = time.Second
)

var errClosed = errors.New("the judge is closed")

// Instant is a reading of the monotonic clock.
type Instant int64

var epoch = time.Now()

// Now returns the current instant.
func Now() Instant { return Instant(time.Since(epoch)) }

func (i Instant) minus(d time.Duration) Instant { return i - Instant(d) }

// check is one finished look at the server. Its snapshot held every change
// that was committed before it began.
type check struct {
	began, ended Instant
	snapshot     *Snapshot
	err          error
}

// Source keeps one database's snapshot fresh. It is safe for concurrent use.
type Source struct {
	link *link
	log  *slog.Logger

	// good is the latest check that succeeded, and no check before floor counts.
	good  atomic.Pointer[check]
	floor atomic.Int64
	// wake asks for a check. checking spares the hot path the channel's lock meanwhile.
	wake     chan struct{}
	checking atomic.Bool

	mu   sync.Mutex // guards last and next
	last *check
	next chan struct{} // closed when last changes

	// holder belongs to the pool, under its lock.
	holder holder

	// activity belongs to the goroutine that checks.
	activity string
}

// Peek returns the snapshot if it is fresh, and otherwise nil. It never blocks or allocates.
func (s *Source) Peek() *Snapshot {
	good, now := s.good.Load(), Now()
	if good == nil || good.began < s.oldestTrusted(now) {
		return nil
	}
	if good.began < now.minus(checkAge) && !s.checking.Load() {
		s.ask()
	}
	return good.snapshot
}

func (s *Source) oldestTrusted(now Instant) Instant {
	return max(now.minus(maxAge), Instant(s.floor.Load()))
}

// Fresh returns a fresh snapshot, and waits for one if it must.
func (s *Source) Fresh(ctx context.Context) (*Snapshot, error) {
	if snapshot := s.Peek(); snapshot != nil {
		return snapshot, nil
	}
	return s.Since(ctx, s.oldestTrusted(Now()))
}

// Since returns a snapshot that holds every change committed before an instant.
func (s *Source) Since(ctx context.Context, instant Instant) (*Snapshot, error) {
	called := Now()
	for {
		s.mu.Lock()
		last, next := s.last, s.next
		s.mu.Unlock()
		switch {
		case last == nil:
		case last.err == nil && last.began >= instant:
			return last.snapshot, nil
		case last.err != nil && last.ended >= called: // an earlier failure deserves another try
			return nil, last.err
		}
		s.ask()
		select {
		case <-next:
		case <-s.link.ended.Done():
			return nil, errClosed
		case <-ctx.Done():
			return nil, fmt.Errorf("wait for the catalog: %w", ctx.Err())
		}
	}
}

// Distrust makes every later verdict wait for a new check.
func (s *Source) Distrust() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.floor.Store(int64(Now()))
}

func (s *Source) ask() {
	s.checking.Store(true)
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// check runs on the source's own goroutine, so one client's cancel does not fail the others.
func (s *Source) check() {
	result := &check{began: Now()}
	result.snapshot, result.err = s.read(s.link.ended)
	result.ended = Now()

	s.mu.Lock()
	defer s.mu.Unlock()
	if result.err == nil {
		s.good.Store(result)
	} else if (s.last == nil || s.last.err == nil) && s.link.ended.Err() == nil {
		s.log.Warn("cannot read the catalog; statements that need it are refused", "error", result.err)
	}
	s.last = result
	close(s.next)
	s.next = make(chan struct{})
	s.checking.Store(false)
}

// read does as little as will do: nothing has ended on the server, or nothing
// in the catalog has changed, or else all of it is loaded.
func (s *Source) read(ctx context.Context) (_ *Snapshot, err error) {
	defer func() { // no client's goroutine is above this one to contain a bug
		if cause := recover(); cause != nil {
			s.log.Error("a bug in pgjudge ended a read of the catalog", "panic", cause, "stack", string(debug.Stack()))
			err = errors.New("pgjudge met an internal error")
		}
	}()
	activity, err := s.value(ctx, activityQuery)
	if err != nil {
		return nil, err
	}
	var snapshot *Snapshot
	if good := s.good.Load(); good != nil {
		snapshot = good.snapshot
	}
	if snapshot != nil && activity != s.activity {
		fingerprint, err := s.value(ctx, fingerprintQuery)
		if err != nil {
			return nil, err
		}
		if fingerprint != snapshot.fingerprint {
			snapshot = nil
		}
	}
	if snapshot == nil {
		if snapshot, err = load(ctx, s.link); err != nil {
			return nil, err
		}
	}
	s.activity = activity
	return snapshot, nil
}

func (s *Source) value(ctx context.Context, query string) (string, error) {
	tables, err := s.link.query(ctx, query)
	if err != nil {
		return "", err
	}
	return tables[0][0].text(), nil
}
