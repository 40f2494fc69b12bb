package gate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pgjudge/pgjudge/internal/approval"
	"github.com/pgjudge/pgjudge/internal/base/refusal"
	"github.com/pgjudge/pgjudge/internal/changes"
	"github.com/pgjudge/pgjudge/internal/history"
	"github.com/pgjudge/pgjudge/internal/policy"
	"github.com/pgjudge/pgjudge/judge"
	"github.com/pgjudge/pgjudge/proxy/internal/backend"
	"github.com/pgjudge/pgjudge/proxy/internal/script"
)

// savepoint is a client's, with how far the work had come.
type savepoint struct {
	name   string
	writes int
	mark   changes.Mark
}

// errNoBlock has the code that the server would give, if pgjudge had not begun a block of its own.
var errNoBlock = &refusal.Error{Code: "25P01", Reason: "it needs a transaction block",
	Message: "pgjudge refused a savepoint or AND CHAIN outside a transaction block. Send BEGIN first."}

// control runs a statement that begins, divides or ends the transaction. own is set if it is itself a write.
func (w *work) control(st *backend.Statement, own *write, run func() error) error {
	tx, role := &w.server.Transaction, st.Outline.Role
	if tx.Implicit() && st.Outline.NeedsBlock() {
		return w.unless(own, errNoBlock)
	}
	settled := func() error {
		if err := run(); err != nil {
			return err
		}
		tx.Controlled()
		return tx.Settle()
	}
	if role == script.Commit || role == script.PrepareTransaction {
		return w.commit(own, st.Outline.Chain, func() (bool, error) {
			err := settled()
			return err != nil || st.Tag() != "ROLLBACK", err
		})
	}
	err := settled()
	switch {
	case err != nil || role == script.Begin:
	case role == script.Rollback:
		w.end(history.RolledBack, nil)
	default:
		w.active = true
		if err = w.followSavepoint(st); err != nil { // which writes stand is no longer known
			err = cmp.Or(tx.Rollback(true), err)
			w.end(history.RolledBack, err)
		}
	}
	return w.unless(own, err)
}

func (w *work) followSavepoint(st *backend.Statement) error {
	ctx := w.server.Wait.Lasting()
	name, err := script.SavepointName(ctx, string(st.SQL))
	if err != nil {
		return err
	}
	if st.Outline.Role == script.Savepoint {
		point := savepoint{name: name, writes: len(w.writes)}
		if w.journal != nil {
			point.mark, err = w.journal.Mark(ctx)
		}
		w.savepoints = append(w.savepoints, point)
		return backend.AsRefusal(err)
	}
	i := len(w.savepoints) - 1
	for i >= 0 && w.savepoints[i].name != name {
		i--
	}
	if st.Outline.Role == script.Release {
		w.savepoints = w.savepoints[:max(i, 0)]
		return nil
	}
	var point savepoint
	if w.savepoints = w.savepoints[:i+1]; i >= 0 {
		point = w.savepoints[i]
	}
	w.finish(point.writes, history.RolledBack, nil)
	if w.verdicts.stirred(); w.journal != nil {
		err = w.journal.Rewind(ctx, point.mark)
	}
	return cmp.Or(backend.AsRefusal(err), w.stopWaiting())
}

// commit is the one way in which a transaction block commits. send reports false
// if the server rolled back instead. prepare is set for PREPARE TRANSACTION.
func (w *work) commit(prepare *write, chains bool, send func() (bool, error)) error {
	tx := &w.server.Transaction
	err := tx.Settle()
	if err != nil { // the batch has failed, so the server would not come to it
		return err
	}
	unseals := false
	if !tx.Aborted() && !tx.Idle() {
		unseals, err = w.beforeCommit(prepare != nil, chains)
	}
	if w.yielder.stop(); err == nil {
		if due := cmp.Or(w.owed, w.yielder.due.Load()); due != nil {
			err = due
		}
	}
	if err != nil {
		if _, failed := err.(*backend.Failed); failed { //nolint:errorlint // only a deferred check's own failure counts
			w.finish(0, history.Failed, err)
		}
		return w.rollBack(err)
	}
	committed, err := send()
	switch outcome := outcomeOf(err); {
	case outcome == history.Failed:
		w.finish(0, outcome, err)
		return w.rollBack(err)
	case !committed:
		w.end(history.RolledBack, nil)
	case prepare != nil: // another session decides
		w.end(history.Unknown, nil)
	default:
		if w.end(outcome, err); err == nil && unseals {
			err = tx.Unseal()
		}
	}
	return err
}

// beforeCommit has what ran ahead reviewed. A commit itself runs code, such as a held cursor's
// query, so it then seals the transaction, and reports whether a chained one must be unsealed.
func (w *work) beforeCommit(prepares, chains bool) (unseals bool, err error) {
	tx := &w.server.Transaction
	var ahead []*write
	for _, one := range w.writes {
		if one.cleared.unapproved() {
			ahead = append(ahead, one)
		}
	}
	if w.watched {
		err = tx.Meet(backend.Bare)
	}
	if err == nil && len(ahead) == 0 {
		err = w.confineDeferred()
	}
	if err != nil || len(ahead) == 0 && !w.heldCursor {
		return false, err
	}
	err = tx.RunDeferred()
	// A deferred trigger can put off those that it sets off in turn, which would then run after the review.
	for more := len(ahead) > 0; err == nil && more; {
		ctx := w.server.Wait.Context()
		if more, err = w.openJournal().CatchUp(ctx); err != nil {
			return false, firstCause(ctx, err)
		} else if more {
			err = tx.RunDeferred()
		}
	}
	if err == nil && len(ahead) > 0 {
		err = w.review(ahead, prepares)
	}
	if err == nil && chains {
		var session settings
		session, err = w.approver.lookUp()
		unseals = !session.readOnly
	}
	if err != nil {
		return false, err
	}
	names := make([]string, len(w.savepoints))
	for i, point := range w.savepoints {
		names[i] = point.name
	}
	return unseals, tx.Seal(names)
}

// confineDeferred runs the deferred triggers of approved writes, whose functions may have been replaced since.
func (w *work) confineDeferred() error {
	if !slices.ContainsFunc(w.writes, func(one *write) bool { return one.step != nil && one.step.Defers }) {
		return nil
	}
	if err := w.server.Transaction.RunDeferred(); err != nil {
		return err
	}
	writes := make([]changes.Write, len(w.writes))
	for i, one := range w.writes {
		writes[i] = one.cleared.write
	}
	ctx := w.server.Wait.Context()
	return firstCause(ctx, w.journal.Confine(ctx, writes...))
}

// review returns once the real changes of the writes that ran ahead are approved, or at once if there are none.
func (w *work) review(ahead []*write, prepares bool) error {
	ctx := w.server.Wait.Context()
	report, err := w.openJournal().Report(ctx)
	if err != nil {
		return firstCause(ctx, err)
	}
	request := reviewRequest(ahead)
	if len(report.Changes) == 0 && len(report.Notes) == 0 && !slices.ContainsFunc(request.Effects, notifies) && !prepares {
		return nil
	}
	if prepares {
		report.Undoable, report.WhyNotUndoable = false, "pgjudge cannot tell whether a prepared transaction commits"
	}
	request.Preview = func(context.Context) changes.Preview { return report }
	session, err := w.approver.lookUp()
	if err != nil {
		return err
	}
	if session.neverWaits {
		return policy.Word(request.Verdict)
	}
	grant, err := w.approver.decide(request, session, "this transaction's commit", request.Verdict.Reason)
	if err != nil {
		return err
	}
	approved := &clearance{grant: grant, reviewed: true, open: len(ahead)}
	for _, one := range ahead {
		one.cleared, approved.ending.Tag = approved, cmp.Or(one.tag, approved.ending.Tag)
	}
	return nil
}

func reviewRequest(ahead []*write) approval.Write {
	request := ahead[0].cleared.request
	request.Effects = nil
	for _, one := range ahead {
		c := one.cleared
		request.Statements = append(request.Statements, approval.Statement{SQL: c.request.SQL, Params: c.request.Params, Tag: one.tag})
		for _, effect := range c.reach.Effects {
			if !slices.Contains(request.Effects, effect) {
				request.Effects = append(request.Effects, effect)
			}
		}
	}
	if len(ahead) > 1 {
		request.Verdict = &judge.Verdict{Kind: judge.Write, Layer: judge.LayerCatalog, Reason: fmt.Sprintf("it has run %d statements that write", len(ahead))}
	}
	return request
}
