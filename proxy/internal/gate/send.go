package gate

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/pgjudge/pgjudge/internal/base/sqltext"
	"github.com/pgjudge/pgjudge/internal/policy"
	"github.com/pgjudge/pgjudge/judge"
	"github.com/pgjudge/pgjudge/proxy/internal/backend"
	"github.com/pgjudge/pgjudge/proxy/internal/script"
	"github.com/pgjudge/pgjudge/wire"
)

// sender is the last step on a connection whose transactions are followed. Reads
// are forwarded as ever, in a state where they cannot write. Whatever may write
// or commit is supervised: nothing more is sent until it has ended and been checked.
type sender struct {
	gate   *Gate
	server *backend.Conn
	work   *work

	bound *write // has had its Bind, and awaits its Execute
}

func (s *sender) send(st *backend.Statement, c *clearance) (err error) {
	s.bound = nil
	tx := &s.server.Transaction
	switch {
	case st.Kind == wire.Bind:
		if s.bound, err = s.before(st, c, true); err != nil {
			return err
		}
		return s.work.unless(s.bound, s.server.Send(st))
	case st.Action == policy.Hold || tx.Implicit() || tx.Altered() || st.Outline.InParts() || s.supervises(st) || s.work.watches(st):
		return s.supervise(st, c)
	}
	if _, err := s.before(st, nil, false); err != nil {
		return err
	}
	s.forwarded(st)
	return s.server.Send(st)
}

// execute runs a portal. Other statements may have come since its Bind.
func (s *sender) execute(st *backend.Statement, message wire.Message) error {
	s.gate.approver.forgetParse()
	w := s.bound
	if w != nil && w.st == st {
		s.bound = nil
	} else if w = nil; st == nil || st.Action == policy.Hold { // a cursor, or a write that has run
		unknown := new(backend.Statement)
		if err := errors.Join(s.work.payOwed(unknown), s.meet(unknown, backend.ReadOnly)); err != nil {
			return err
		}
		return s.server.Execute(st, message)
	}
	need := needOf(st, true)
	if w != nil {
		need = w.need
	}
	if err := s.work.payOwed(st); err != nil {
		return err
	}
	if err := s.meet(st, need); err != nil {
		return s.work.unless(w, err)
	}
	if alters(st) {
		s.server.Transaction.Alter()
	}
	if w == nil && !s.supervises(st) {
		s.forwarded(st)
		return s.server.Execute(st, message)
	}
	err := s.run(st, w, message)
	if s.server.Finish(st, st, err); err != nil {
		return err
	}
	return s.server.Complete(st)
}

// boundTo returns the write that awaits its Execute under that name, or nil.
func (s *sender) boundTo(portal []byte) *backend.Statement {
	if s.bound == nil || s.bound.st == nil || s.bound.st.Portal != string(portal) {
		return nil
	}
	return s.bound.st
}

// supervises reports whether something must be done when a statement that is no write has ended.
func (s *sender) supervises(st *backend.Statement) bool {
	switch role := st.Outline.Role; {
	case role.Controls():
		return s.work.active || s.server.Transaction.Implicit() || role == script.Savepoint && s.gate.policy.Holds
	case role.RunsCode():
		return s.gate.policy.Holds && loosens(st.Verdict)
	}
	return !s.gate.restore.Empty()
}

// forwarded notes a statement that runs unsupervised.
func (s *sender) forwarded(st *backend.Statement) {
	role := st.Outline.Role
	if role.Controls() {
		s.server.Transaction.Controlled()
	}
	if !role.RunsCode() && role != script.Begin { // a rollback undoes DISCARD TEMP
		s.gate.verdicts.stirred()
	}
}

// alters reports whether st changes its session in a way that a later failure in its batch undoes. DISCARD ALL commits at once.
func alters(st *backend.Statement) bool {
	v := st.Verdict
	return st.Outline.Role == script.Setting && v.Kind != judge.Read && len(v.Prepares) == 0
}

// loosens reports whether a read may change the very settings that keep it read-only.
func loosens(v *judge.Verdict) bool {
	readOnly := func(name string) bool { return name == "*" || strings.HasSuffix(name, "transaction_read_only") }
	return v.ReadOnlySQL != "" || len(v.ReadOnlyParams) > 0 || slices.ContainsFunc(v.Settings, readOnly) || slices.ContainsFunc(v.Resets, readOnly)
}

// needOf is for a statement that is no write. batched says that others may follow it in one transaction.
func needOf(st *backend.Statement, batched bool) backend.Need {
	switch role := st.Outline.Role; {
	case (role == script.Commit || role == script.Rollback) && !st.Outline.Chain:
		return backend.AsItIs
	case role.Controls():
		return backend.Bare
	case !role.RunsCode() && batched && (role == script.LocalSetting || st.Kind == wire.Query):
		return backend.InBlock
	case !role.RunsCode():
		return backend.Bare
	// A later write ends a transaction that is read-only as a whole, and these would lose something with it.
	case loosens(st.Verdict) || batched && (st.Kind == wire.Query || st.Portal != "" || role == script.HeldCursor || len(st.Verdict.Settings) > 0):
		return backend.ReadOnlyInBlock
	}
	return backend.ReadOnly
}

// meet watches a read that calls for it. It spares another its savepoint, under
// which no snapshot can be exported, if the client's block is read-only already.
func (s *sender) meet(st *backend.Statement, need backend.Need) error {
	tx := &s.server.Transaction
	if s.work.watches(st) {
		return s.work.watch()
	}
	if st.Kind == wire.Bind && alters(st) && len(st.Verdict.Resets) > 0 && !s.gate.restore.Empty() {
		return tx.Meet(backend.InBlock) // or else its mending would commit it
	}
	plainRead := st.Action == policy.Run && st.Outline.Role == script.Plain
	if !s.gate.policy.Holds || tx.Idle() || !plainRead || !script.MayExportSnapshot(st.SQL) || loosens(st.Verdict) {
		return tx.Meet(need)
	}
	if err := tx.Settle(); err != nil {
		return err
	}
	if !tx.Idle() && !tx.Aborted() {
		if session, err := s.gate.approver.lookUp(); err != nil || session.readOnly {
			return err
		}
	}
	return tx.Meet(need)
}

// before readies the transaction for a statement. It returns nil unless that is a write.
func (s *sender) before(st *backend.Statement, c *clearance, batched bool) (*write, error) {
	if c != nil {
		return s.work.begin(st, c, s.gate.rewrite)
	}
	err := s.meet(st, needOf(st, batched))
	if st.Outline.Role == script.HeldCursor && s.gate.policy.Holds && !s.server.Transaction.Idle() {
		s.work.active, s.work.heldCursor = true, true
	}
	return nil, err
}

// run runs one statement to its end, and does what follows from it. w is nil unless it is a write.
func (s *sender) run(st *backend.Statement, w *write, execute wire.Message) error {
	run := func() error { return s.server.Run(st, execute) }
	switch role := st.Outline.Role; {
	case role.Controls():
		return s.work.control(st, w, run)
	case !role.RunsCode():
		s.gate.verdicts.stirred()
		if restore, _ := s.gate.restore.For(string(st.SQL), st.Verdict.Resets); restore != nil { // permit has seen to a refusal
			reset := run
			run = func() error { return s.server.Mend(reset, restore) }
		}
	}
	err := run()
	switch {
	case w != nil:
		return s.work.unless(w, s.work.after(w, err))
	case err == nil && loosens(st.Verdict):
		return s.server.Transaction.Meet(backend.Bare) // so that the next read gets a fence that holds
	}
	return err
}

// supervise runs a Query or FunctionCall a statement at a time. As on the server,
// they share a transaction, which commits before the last one's tag is sent.
func (s *sender) supervise(st *backend.Statement, c *clearance) error {
	if err := s.server.Transaction.Settle(); err != nil {
		return err
	}
	last := st
	var err error
	if st.Outline.Several {
		last, err = s.runParts(st, c)
	} else {
		err = s.runAlone(st, c, false)
	}
	if err = s.conclude(err); err == nil {
		err = s.server.Complete(last)
	} else if c != nil {
		c.fail(err)
	}
	if s.server.Finish(st, last, err); backend.UnlessSkipped(err) != nil {
		return err
	}
	return s.server.Sync()
}

func (s *sender) runAlone(st *backend.Statement, c *clearance, batched bool) error {
	w, err := s.before(st, c, batched)
	if err != nil {
		return err
	}
	return s.run(st, w, nil)
}

// runParts returns the part that ran last, whose tag is still withheld. Each
// takes the path again, since those before it may have changed what it means.
func (s *sender) runParts(st *backend.Statement, whole *clearance) (last *backend.Statement, err error) {
	var parts []script.Part
	err = s.server.Wait.Briefly(func(ctx context.Context) (err error) {
		parts, err = script.Split(ctx, string(st.SQL))
		return err
	})
	if unparsed, ok := errors.AsType[*sqltext.Error](err); ok && s.gate.policy.Observes {
		return st, s.runAlone(st, whole, false)
	} else if ok {
		err = policy.Word(&judge.Verdict{Kind: judge.Invalid, Code: unparsed.Code, Reason: unparsed.Message})
	}
	last = st
	for i := 0; err == nil && i < len(parts); i++ {
		if err = s.server.Complete(last); err == nil {
			last = st.Part(i, parts[i])
			err = s.runPart(last, whole, len(parts) > 1)
		}
	}
	return last, err
}

func (s *sender) runPart(part *backend.Statement, whole *clearance, batched bool) error {
	if err := s.gate.clear(part); err != nil {
		return err
	}
	part.Outline.Several = false // a function's body has semicolons too
	if err := s.gate.price(part); err != nil {
		return err
	}
	c := whole
	if part.Action != policy.Hold || whole == nil {
		var err error
		if c, err = s.gate.approver.approve(part); err != nil {
			return err
		}
		defer c.release()
	}
	err := s.runAlone(part, c, batched)
	if whole != nil && part.Verdict.MovesNames() {
		whole.moved = true
	}
	return err
}

// conclude ends the transaction that pgjudge began for the client's batch, if
// there is one. err is how the batch has gone so far.
func (s *sender) conclude(err error) error {
	tx := &s.server.Transaction
	if tx.Altered() { // the server ends that one, and may roll it back
		s.gate.verdicts.stirred()
	}
	if !tx.Implicit() {
		return err
	}
	if err == nil {
		err = tx.Settle()
	}
	if err == nil && !tx.Aborted() {
		return s.work.commit(nil, false, func() (bool, error) { return true, tx.Commit() })
	}
	return s.work.rollBack(err)
}
