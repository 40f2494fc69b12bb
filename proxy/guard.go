package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgjudge/pgjudge/wire"
)

// guard follows one execution whose result is bounded. The reply goroutine
// fills it in; the front one sends nothing more until the execution has ended,
// and so can still fail the transaction before anything commits.
type guard struct {
	// breach is the bound that was broken. From then on the client is shown
	// nothing of the result.
	breach atomic.Pointer[refusal]

	// cancels says that a breach comes while the statement still runs.
	cancels bool

	// These are read only once the ledger has drained.
	failed      bool // the client has been sent an error
	withholdTag bool
	tag         []byte
}

func (s *session) limitsResults() bool { return s.limits.ResultRows > 0 || s.limits.ResultSize > 0 }

// execute sends a request that runs a statement, and stays with it if it needs that.
func (s *session) execute(r *request, message wire.Message) error {
	run := r.run
	if run == nil {
		return s.sendTimed(r, message)
	}
	if run.answer != nil && !run.announced {
		r.notices, run.announced = run.answer.Notices, true
	}
	if run.limited || run.maxRows != nil {
		r.guard = &guard{cancels: run.limited}
	}
	if err := s.sendTimed(r, message); err != nil || (r.guard == nil && !run.mayCopyIn) {
		return err
	}
	return s.supervise(r.guard)
}

// supervise returns when everything sent has been answered. Meanwhile it feeds
// a COPY FROM STDIN, and stops a result that has broken its limit. It returns
// the breach, unless the client has been given an error already. g may be nil.
func (s *session) supervise(g *guard) error {
	breached := func() bool { return g != nil && g.breach.Load() != nil }
	for mayCancel := g != nil && g.cancels; ; {
		var at position
		err := s.watch(func() (err error) {
			at, err = s.await(s.ctx, func(at position) bool { return at.copyIn || (mayCancel && breached()) })
			return err
		})
		switch {
		case err != nil:
			return err
		case at.copyIn:
			if err := s.relayCopy(); err != nil {
				return err
			}
		case !s.ledger.empty():
			s.cancelUpstream()
			mayCancel = false
		case breached() && !g.failed:
			return g.breach.Load()
		default:
			return nil
		}
	}
}

// relayCopy passes on the data of a COPY FROM STDIN. The server ignores Sync
// and Flush meanwhile, so they are dropped here, where the ledger cannot count them.
func (s *session) relayCopy() error {
	in := s.client.In
	for s.ctx.Err() == nil {
		kind, _, err := in.Peek()
		if at, _ := s.ledger.where(); err != nil || !at.copyIn { // it has failed, and the message is an ordinary one
			return err
		}
		switch kind {
		case msgCopyData:
			err = in.CopyTo(s.server.Out)
		case msgCopyDone, msgCopyFail:
			s.ledger.update(func(at *position) { at.copyIn = false })
			s.unflushed = true
			return in.CopyTo(s.server.Out)
		case msgSync, msgFlush:
			err = in.Discard()
		default:
			err = fatal("08P01", "unexpected message type 0x%02X during COPY from stdin", kind)
		}
		if err != nil {
			return err
		}
	}
	return errFinished
}

// runBounded runs an approved Query through the extended protocol, where the
// commit waits for Sync and so for the row count. The client sees the replies
// that its Query would have had.
func (s *session) runBounded(sql string, run *execution) error {
	g := &guard{withholdTag: true}
	var notices []string
	if run.answer != nil {
		notices = run.answer.Notices
	}
	err := errors.Join(
		s.sendNew(&request{quiet: true, guard: g, target: statementTarget, notices: notices}, &pgproto3.Parse{Query: sql}),
		s.sendNew(&request{quiet: true, guard: g, target: portalTarget}, &pgproto3.Bind{}),
		s.sendNew(&request{quiet: true, guard: g}, &pgproto3.Describe{ObjectType: 'P'}),
		s.sendNew(&request{guard: g, run: run}, &pgproto3.Execute{}),
		s.sendNew(&request{quiet: true, target: portalTarget}, &pgproto3.Close{ObjectType: 'P'}),
		s.sendNew(&request{quiet: true, target: statementTarget}, &pgproto3.Close{ObjectType: 'S'}),
	)
	if err == nil {
		err = s.supervise(g)
	}
	if breach, ok := errors.AsType[*refusal](err); ok {
		g, err = nil, s.refuse(msgParse, true, breach)
	}
	if unlessSkipped(err) != nil {
		return err
	}
	return s.sendNew(&request{guard: g}, &pgproto3.Sync{})
}

// countResult adds part of a result to its size, and checks the user's limits.
// It runs on the reply goroutine.
func (s *session) countResult(run *execution, size int) *refusal {
	run.rows++
	run.bytes += int64(size)
	over := func(limit int64, unit string) *refusal {
		refused := &refusal{code: "54000", cause: "its result is over the user's limit", message: fmt.Sprintf(
			"pgjudge stopped the result: it is over this user's limit of %d %s. Narrow the query, or add a LIMIT.", limit, unit)}
		if run.approved && run.maxRows == nil {
			refused.message += " Its write may have been committed, if it came as a simple query outside a transaction."
		}
		return refused
	}
	switch limits := &s.limits; {
	case !run.limited:
	case limits.ResultRows > 0 && run.rows > limits.ResultRows:
		return over(limits.ResultRows, "rows")
	case limits.ResultSize > 0 && run.bytes > int64(limits.ResultSize):
		return over(int64(limits.ResultSize), "bytes")
	}
	return nil
}

// checkTouched compares the count in a command tag with the one that was approved.
func checkTouched(tag []byte, approved int64) *refusal {
	touched, err := strconv.ParseInt(string(tag[bytes.LastIndexByte(tag, ' ')+1:]), 10, 64)
	if err == nil && touched <= approved {
		return nil
	}
	return &refusal{code: "40001", cause: "it touched more rows than were approved", message: fmt.Sprintf(
		"pgjudge rolled back the write: it was approved for %d rows, but its result was %s. Send it again for a new approval.", approved, tag)}
}
