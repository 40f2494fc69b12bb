package proxy

import (
	"bytes"
	"fmt"

	"github.com/pgjudge/pgjudge/internal/config"
	"github.com/pgjudge/pgjudge/judge"
)

// prepared returns the statement that the server holds under a name.
func (s *session) prepared(name []byte) (*statement, error) {
	st, sure := s.ledger.findStatement(name)
	if !sure {
		if err := s.settle(); err != nil {
			return nil, err
		}
		st, _ = s.ledger.findStatement(name)
	}
	switch {
	case st != nil:
		s.subject = st
		return st, nil
	case s.mode == config.Observe:
		return &statement{unknown: true}, nil
	}
	missing := &refusal{code: "26000", message: "unnamed prepared statement does not exist", cause: "there is no such prepared statement", early: true}
	if len(name) > 0 {
		missing.message = fmt.Sprintf(`prepared statement "%s" does not exist`, name)
	}
	return nil, missing
}

// checkRoom bounds what one connection can make the proxy remember.
func (s *session) checkRoom(size int) error {
	limit, maxBytes := s.hardLimits.PreparedStatements, 4*int64(s.hardLimits.StatementSize)
	count, bytes := s.ledger.held()
	if count >= limit { // some of those in flight may be closing others
		if err := s.settle(); err != nil {
			return err
		}
		count, bytes = s.ledger.held()
	}
	if count < limit && bytes+int64(size) <= maxBytes {
		return nil
	}
	return &refusal{code: "54000", cause: "too many prepared statements", message: fmt.Sprintf(
		"pgjudge refused another prepared statement: a connection may hold %d, of %d bytes in all. Close some, or raise hard_limits.prepared_statements.", limit, maxBytes)}
}

// notePrepares does what must precede SQL that changes prepared statements.
func (s *session) notePrepares(prepares []judge.Preparation) error {
	for _, p := range prepares {
		if p.Name == "" && s.conversation != nil {
			s.conversation.Reset() // a pool is handing the connection to someone else
		}
		if p.Statement != nil {
			if err := s.checkRoom(len(p.Statement.SQL)); err != nil {
				return err
			}
		}
	}
	return nil
}

// applyPrepares checks the tag as well as the place, since SQL may have put
// another cursor under a portal's name.
func (r *replies) applyPrepares(run *execution, tag []byte) {
	for _, p := range run.prepares {
		prepared := string(tag) == "PREPARE"
		dropped := bytes.HasPrefix(tag, []byte("DEALLOCATE")) || string(tag) == "DISCARD ALL"
		if p.Index == r.completed && (prepared && p.Statement != nil || dropped && p.Statement == nil) {
			r.ledger.prepare(p)
		}
	}
}
