package proxy

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

// watch runs work that may block, and ends the session if the client hangs up
// meanwhile. Calls do not nest: what runs inside takes a context.
func (s *session) watch(work func() error) error {
	if err := s.flush(); err != nil {
		return err
	}
	s.ledger.setWaiting(true)
	defer s.ledger.setWaiting(false)
	defer s.client.In.Watch(s.end)()
	return work()
}

// wait is watch for work that a cancel request ends. A limit of zero is none.
func (s *session) wait(limit time.Duration, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(s.ctx)
	defer cancel(nil)
	s.interrupt.Store(&cancel)
	defer s.interrupt.Store(nil)
	if limit > 0 {
		defer time.AfterFunc(limit, func() { cancel(s.overtime()) }).Stop()
	}
	// A cancel that comes just outside a wait finds nothing to stop on the server either.
	noticeCancel := func() {
		if s.cancelled.Swap(false) {
			cancel(errCancelled)
		}
	}
	noticeCancel()
	err := s.watch(func() error { return work(ctx) })
	noticeCancel()
	if refused, ok := errors.AsType[*refusal](err); ctx.Err() == nil || (ok && refused.recorded) {
		return err
	}
	return context.Cause(ctx)
}

// drain waits until the server has answered everything, and returns where it
// then stands. It runs inside watch.
func (s *session) drain(ctx context.Context) (position, error) {
	at, err := s.await(ctx, func(position) bool { return false })
	if err == nil && at.batch == concluded {
		if err = (ownQueries{s}).sync(new(capture)); err == nil {
			return s.drain(ctx)
		}
	}
	if err == nil && at.batch == failed {
		err = errSkipped
	}
	return at, err
}

// await is drain, but also returns as soon as enough says so.
func (s *session) await(ctx context.Context, enough func(position) bool) (position, error) {
	for {
		at, settled := s.ledger.where()
		if settled || enough(at) {
			return at, nil
		}
		if err := errors.Join(s.demandReplies(), s.flush()); err != nil {
			return at, err
		}
		select {
		case <-s.ledger.wake:
		case <-ctx.Done():
			return at, context.Cause(ctx)
		}
	}
}

// settle is drain for the top level of a message's handling.
func (s *session) settle() error {
	return s.watch(func() error {
		_, err := s.drain(s.ctx)
		return err
	})
}

// notify sends the client a NOTICE, after all that the server has yet to say.
// It rides on a Close that changes nothing.
func (s *session) notify(ctx context.Context, text string) error {
	if err := s.sendNew(&request{quiet: true, notices: []string{text}}, &pgproto3.Close{ObjectType: 'P', Name: s.srv.ownName}); err != nil {
		return err
	}
	_, err := s.drain(ctx)
	return err
}
