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

// unlessSkipped is for callers that go on after a skipped message.
func unlessSkipped(err error) error {
	if errors.Is(err, errSkipped) {
		return nil
	}
	return err
}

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

// sendTimed lets a watchdog see where each statement of a pipeline ends.
func (s *session) sendTimed(r *request, message wire.Message) error {
	err := s.send(r, message)
	if err == nil && s.ledger.clock != nil {
		err = s.demandReplies()
	}
	return err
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
	if s.server.Out.FlushSoon() != nil {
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
