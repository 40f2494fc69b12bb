package backend

import (
	"bytes"
	"errors"
	"unsafe"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgjudge/pgjudge/internal/base/charset"
	"github.com/pgjudge/pgjudge/internal/base/refusal"
	"github.com/pgjudge/pgjudge/internal/policy"
	"github.com/pgjudge/pgjudge/proxy/internal/script"
	"github.com/pgjudge/pgjudge/wire"
)

// Send forwards a Query, FunctionCall or Bind that has been cleared. Its record
// is finished when it ends.
func (c *Conn) Send(st *Statement) error {
	if err := c.admit(st); err != nil {
		return err
	}
	if st.Kind != wire.Bind {
		return c.run(st, nil, false)
	}
	if err := c.bracketed(st, func() error { return c.bind(st) }); err != nil {
		return err
	}
	return c.describeAnswer(st)
}

// admit does what must come just before any statement.
func (c *Conn) admit(st *Statement) error {
	if err := c.Wait.Err(); err != nil {
		return err
	}
	for _, p := range st.Verdict.Prepares {
		if p.Statement != nil {
			if err := c.checkRoom(len(p.Statement.SQL)); err != nil {
				return err
			}
		}
	}
	if st.Portal != "" {
		if err := c.checkRoom(0); err != nil {
			return err
		}
	}
	if c.literals {
		if err := st.DecodeValues(); err != nil {
			return err
		}
		st.params = st.shownValues(*c.reported.charset.Load())
	}
	c.expectAnswers(st)
	c.recorder.forwarding(st)
	return c.perishable.before(st, st.Kind == wire.Bind)
}

// Portal returns the statement that an Execute of a portal would run. It is nil for a cursor that SQL declared.
func (c *Conn) Portal(name []byte) (*Statement, error) {
	st, sure, justBound := c.ledger.findPortal(name)
	if !sure {
		if err := c.Drain(); err != nil {
			return nil, err
		}
		st, _, _ = c.ledger.findPortal(name)
	}
	if justBound || len(c.perishable.portals) == 0 {
		return st, nil
	}
	return st, c.perishable.close(func(other string, _ lifespan) bool { return other == string(name) })
}

// Execute forwards the Execute of a portal, whose statement may be nil.
func (c *Conn) Execute(st *Statement, message wire.Message) error {
	if st == nil && c.limitsResults() {
		st = &Statement{Kind: wire.Execute}
	}
	return c.run(st, message, false)
}

// Run is Send for a Query or FunctionCall, and Execute for a Bind, and returns
// when the statement has ended: with a *[Failed] if the server failed it. The
// client gets its rows. The rest waits for [Conn.Complete], [Conn.Finish] and [Conn.Sync].
func (c *Conn) Run(st *Statement, execute wire.Message) error {
	if execute == nil {
		if err := c.admit(st); err != nil {
			return err
		}
	} else {
		clear(execute[len(execute)-4:]) // fetch every row: only then has it ended
	}
	c.ledger.supervise(st)
	adopts := st.Outline.Role == script.Begin && c.Transaction.Implicit()
	c.replies.adopting.Store(adopts)
	defer c.replies.adopting.Store(false)
	if err := c.run(st, execute, true); UnlessSkipped(err) != nil {
		return err
	}
	at, err := c.link.await(c.Wait.Lasting(), nil)
	switch {
	case err != nil:
		return err
	case st.result.failure != nil:
		return st.result.failure
	case at.batch == failed:
		return ErrSkipped
	case adopts:
		c.Transaction.state = open
	}
	return nil
}

// Complete gives the client the tag that Run has withheld.
func (c *Conn) Complete(st *Statement) error {
	if len(st.result.tag) == 0 {
		return nil
	}
	return c.link.tell(&pgproto3.CommandComplete{CommandTag: st.result.tag})
}

// Finish writes the record of a statement that was run, whole or in parts. last
// is the part that ran last, and err how it all ended. [Conn.Refuse] records a refusal.
func (c *Conn) Finish(st, last *Statement, err error) {
	if errors.Is(err, errWrote) { // it ends the connection, and yet the outcome is known
		err = &Failed{errWrote.Code, errWrote.Message}
	}
	failure, failed := errors.AsType[*Failed](err)
	switch {
	case err == nil || failed:
		st.result.tag, st.result.failure = last.result.tag, failure
		c.recorder.ended(st)
	case refusal.From(err) == nil && !errors.Is(err, ErrSkipped):
		c.recorder.lost(st)
	}
}

// Sync ends the client's batch.
func (c *Conn) Sync() error {
	c.Transaction.mayHaveEnded()
	return c.link.send(&request{}, syncMessage)
}

var syncMessage = wire.Message{wire.Sync, 0, 0, 0, 4}

func (c *Conn) limitsResults() bool {
	return c.replies.limits.ResultRows > 0 || c.replies.limits.ResultSize > 0
}

// run sends the message that makes a statement run, and stays with it if it needs that.
func (c *Conn) run(st *Statement, message wire.Message, supervised bool) error {
	return c.bracketed(st, func() error { return c.start(st, message, supervised) })
}

func (c *Conn) start(st *Statement, message wire.Message, supervised bool) (err error) {
	if message == nil {
		if message, err = c.simple(st); err != nil {
			return err
		}
		c.Transaction.mayHaveEnded()
	}
	stays := supervised || c.limitsResults() && st.Action != policy.Observe ||
		st != nil && st.Action == policy.Observe && bytes.Contains(bytes.ToLower(st.SQL), []byte("copy"))
	err = c.link.send(&request{statement: st, quiet: supervised && message[0] != wire.Execute}, message)
	if err == nil && c.ledger.clock != nil { // so that it sees where each statement of a pipeline ends
		err = c.link.demandReplies()
	}
	if err != nil || !stays {
		return err
	}
	return c.stay(st)
}

// simple returns the Query or FunctionCall to send: the client's own, if nothing has changed.
func (c *Conn) simple(st *Statement) (wire.Message, error) {
	if st.Kind == wire.FunctionCall && st.Replaced != nil {
		var call pgproto3.FunctionCall
		if call.Decode(st.Message.Body()) != nil {
			return nil, ErrMalformed
		}
		replace(call.Arguments, st.Replaced)
		return call.Encode(nil)
	}
	if m := &st.masking; m.bracket != nil {
		st = &Statement{SQL: m.plan.Append(nil, m.from), latin1: st.latin1}
	}
	if st.Message != nil && bytes.Equal(st.Text(), st.Sent) {
		return st.Message, nil
	}
	if text := st.Text(); len(text) <= maxReused && charset.IsASCII(text) { // which spares a cache hit an allocation
		var err error
		c.query, err = (&pgproto3.Query{String: unsafe.String(unsafe.SliceData(text), len(text))}).Encode(c.query[:0])
		return c.query, err
	}
	text, err := c.encode(st)
	if err != nil {
		return nil, err
	}
	return (&pgproto3.Query{String: text}).Encode(nil)
}

// stay returns when everything sent has been answered, so nothing can commit behind
// it. Meanwhile it feeds a COPY FROM STDIN, and stops a result that has broken its
// limit. It returns that breach, unless the client has been given an error already.
func (c *Conn) stay(st *Statement) error {
	breached := func() bool { return st.result.breach.Load() != nil }
	for mayCancel := true; ; {
		at, err := c.link.await(c.Wait.Lasting(), func(at position) bool { return at.copyIn || mayCancel && breached() })
		switch {
		case err != nil:
			return err
		case at.copyIn:
			c.Wait.pause()
			if err := c.Wait.client.Copy(); err != nil {
				return err
			}
		case !c.ledger.empty():
			c.link.cancel()
			mayCancel = false
		case breached() && st.result.failure == nil && !c.failing():
			return st.result.breach.Load()
		default:
			return nil
		}
	}
}

func (c *Conn) failing() bool {
	_, skipping := c.ledger.backlog()
	return skipping
}

// Copying reports whether the server is waiting for the data of a COPY.
func (c *Conn) Copying() bool {
	at, _ := c.ledger.where()
	return at.copyIn
}

// Feed passes on a message of a COPY FROM STDIN. last says that it ends the data.
func (c *Conn) Feed(in *wire.Reader, last bool) error {
	if last {
		c.ledger.update(func(at *position) { at.copyIn = false })
		c.link.unflushed = true
	}
	return in.CopyTo(c.link.server.Out)
}

// standIn goes to the server in place of a refused statement. It fails as soon
// as it is parsed, whatever the role, search path or transaction.
const standIn = `SELECT 'pgjudge refused a statement'::pg_catalog.int4`

// Refuse makes the server fail where a client's message of that kind would have
// run, so that the error keeps its place in a pipeline and aborts the
// transaction. It finishes the record of st, which may be nil.
func (c *Conn) Refuse(kind byte, st *Statement, refused *refusal.Error) error {
	r := request{refusal: refused}
	var message pgproto3.FrontendMessage = &pgproto3.Parse{Name: c.link.name, Query: standIn}
	switch {
	case kind == wire.Query:
		message = &pgproto3.Query{String: standIn}
	case kind == wire.FunctionCall:
		message = &pgproto3.FunctionCall{Function: 0} // no function has that OID
	case st == nil:
	case st.Kind == wire.Parse && st.Name == "": // which drops the old unnamed statement even when it fails
		message, r.target = &pgproto3.Parse{Query: standIn}, statementTarget
	}
	if wire.EndsBatch(kind) {
		c.Transaction.mayHaveEnded()
	}
	err := c.link.sendNew(r, message)
	if st == nil {
		st = new(Statement)
	}
	if !errors.Is(err, ErrSkipped) {
		c.recorder.refused(st, refused)
		c.unanswered(st, refused)
	}
	return err
}
