package proxy

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgjudge/pgjudge/wire"
)

// errSkipped means that an earlier message of the batch has failed, so the
// server would ignore the current one. Its error has already gone to the client.
var errSkipped = errors.New("an earlier statement of the pipeline failed")

var errCancelled = &refusal{code: "57014", message: "canceling statement due to user request"}

// send passes a message to the server. Every message that the server answers
// goes through here, so the ledger cannot fall out of step.
func (s *session) send(r *request, message wire.Message) error {
	if !s.ledger.push(r) {
		return errSkipped
	}
	s.unflushed = !r.endsBatch()
	if s.server.Out.Write(message) != nil {
		return s.lost()
	}
	return nil
}

// sendNew is send for a message that the proxy makes.
func (s *session) sendNew(r *request, message pgproto3.FrontendMessage) error {
	encoded, err := message.Encode(nil)
	if err != nil {
		return err
	}
	r.kind = encoded[0]
	return s.send(r, encoded)
}

// demandReplies has the server send what it would otherwise keep until Sync.
func (s *session) demandReplies() error {
	if !s.unflushed {
		return nil
	}
	s.unflushed = false
	if s.server.Out.Send(&pgproto3.Flush{}) != nil {
		return s.lost()
	}
	return nil
}

// flush runs whenever the front goroutine is about to block.
func (s *session) flush() error {
	if s.ledger.clock != nil { // it could not tell a busy server from one that sits on its replies
		if err := s.demandReplies(); err != nil {
			return err
		}
	}
	if s.server.Out.Flush() != nil {
		return s.lost()
	}
	return nil
}

// lost gives the reply goroutine a moment to relay the server's own last words.
func (s *session) lost() error {
	select {
	case <-s.ctx.Done():
	case <-time.After(farewellTimeout):
		s.end(errLost)
	}
	return context.Cause(s.ctx)
}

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
