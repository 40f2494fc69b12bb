package proxy

import (
	"context"
	"errors"
	"fmt"

	"github.com/pgjudge/pgjudge/internal/config"
	"github.com/pgjudge/pgjudge/wire"
)

// maxInFlight bounds the ledger of a client that sends without reading.
const maxInFlight = 8192

// handlers lists the messages that are read whole and that the server answers.
var handlers = [256]func(*session, wire.Message) error{
	msgQuery:        (*session).onQuery,
	msgParse:        (*session).onParse,
	msgBind:         (*session).onBind,
	msgDescribe:     (*session).onDescribe,
	msgExecute:      (*session).onExecute,
	msgClose:        (*session).onClose,
	msgSync:         (*session).onSync,
	msgFunctionCall: (*session).onFunctionCall,
}

// serveMessages is the front goroutine's loop.
func (s *session) serveMessages() error {
	in := s.client.In
	in.BeforeWait = s.flush
	for s.ctx.Err() == nil {
		in.Shrink()
		awaited := !in.Buffered()
		kind, size, err := in.Peek()
		if err != nil {
			return err
		}
		if awaited && s.cancelled.Load() {
			s.cancelled.Store(false) // it was meant for an earlier statement
		}
		if s.srv.draining.Load() && kind != msgTerminate && s.ledger.idle() {
			return errShutdown
		}
		if err := unlessSkipped(s.serveMessage(kind, size)); err != nil {
			return err
		}
	}
	return context.Cause(s.ctx)
}

func (s *session) serveMessage(kind byte, size int) error {
	handle := handlers[kind]
	if handle == nil {
		return s.serveUnanswered(kind)
	}
	inFlight, skipping := s.ledger.backlog()
	if skipping && kind != msgSync {
		return s.client.In.Discard()
	}
	if int64(size) > int64(s.hardLimits.StatementSize) {
		return s.refuseOversized(kind, size)
	}
	message, err := s.client.In.Take()
	if err != nil {
		return err
	}
	if inFlight >= maxInFlight {
		if err := unlessSkipped(s.settle()); err != nil {
			return err
		}
	}
	if kind != msgDescribe && kind != msgSync && kind != msgBind {
		s.approvedParse = nil
	}
	if err = handle(s, message); err != nil && s.ctx.Err() == nil {
		if refused, ok := errors.AsType[*refusal](err); ok {
			unnamed := kind == msgParse && size > 0 && message.Body()[0] == 0
			err = s.refuse(kind, unnamed, refused)
		}
	}
	s.subject, s.current = nil, statement{}
	return err
}

// serveUnanswered handles the messages that get no reply of their own.
func (s *session) serveUnanswered(kind byte) error {
	switch kind {
	case msgFlush:
		return errors.Join(s.client.In.Discard(), s.demandReplies())
	case msgCopyData, msgCopyDone, msgCopyFail: // left over from a COPY that failed; the server ignores them too
		return s.client.In.Discard()
	case msgTerminate:
		return s.terminate()
	}
	return fatal("08P01", "invalid frontend message type %d", kind)
}

// terminate lets the server finish what it was sent, while the client stays to
// hear of it. In observe mode it finishes regardless, as it would without pgjudge.
func (s *session) terminate() error {
	s.leaving.Store(true)
	if err := errors.Join(s.client.In.CopyTo(s.server.Out), s.flush()); err != nil || s.ledger.empty() {
		return errFinished
	}
	if s.mode != config.Observe {
		defer s.client.In.Watch(s.end)()
	}
	<-s.ctx.Done()
	return errFinished
}

// refuseOversized answers from the header alone, and then skips the body, so
// that the connection stays usable.
func (s *session) refuseOversized(kind byte, size int) error {
	refused := &refusal{code: "54000", message: fmt.Sprintf(
		"pgjudge refused a message of %d bytes: the limit is %d. Send less at once, or raise hard_limits.statement_size.", size, s.hardLimits.StatementSize)}
	if kind == msgSync {
		return fatal(refused.code, "%s", refused.message)
	}
	if err := unlessSkipped(s.refuse(kind, false, refused)); err != nil {
		return err
	}
	return s.client.In.Discard()
}

func (s *session) onSync(message wire.Message) error {
	return s.send(&request{kind: msgSync}, message)
}
