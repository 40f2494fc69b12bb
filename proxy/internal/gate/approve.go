package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgjudge/pgjudge/internal/approval"
	"github.com/pgjudge/pgjudge/internal/base/refusal"
	"github.com/pgjudge/pgjudge/internal/base/sidequery"
	"github.com/pgjudge/pgjudge/internal/changes"
	"github.com/pgjudge/pgjudge/internal/metrics"
	"github.com/pgjudge/pgjudge/internal/policy"
	"github.com/pgjudge/pgjudge/judge"
	"github.com/pgjudge/pgjudge/proxy/internal/backend"
	"github.com/pgjudge/pgjudge/proxy/internal/script"
	"github.com/pgjudge/pgjudge/wire"
)

// approver decides whether a write may run now: because it is the client's own
// temporary table, because its commit will be reviewed, or because a rule or a person says so.
type approver struct {
	server     *backend.Conn
	policy     *policy.Policy
	desk       *approval.Desk
	metrics    *metrics.Metrics
	verdicts   *verdicts
	reads      reads
	work       *work
	who        approval.Write
	reviewRows int64

	scope  *approval.Scope // nil is closed
	parsed parsed
}

// parsed is an approval that had to be given at Parse. For a moment it also
// covers the statement's next Bind, if that brings no values.
type parsed struct {
	of      *backend.Statement
	cleared *clearance
	at      time.Time
}

const parsedLife = 10 * time.Second

// approve returns nil for a statement that is no write, and for a string whose parts are each cleared as they come.
func (a *approver) approve(st *backend.Statement) (*clearance, error) {
	if err := a.work.payOwed(st); err != nil {
		return nil, err
	}
	if st.Action == policy.Hold && a.coveredByParse(st) {
		if err := st.DecodeValues(); err == nil && len(st.Values) == 0 {
			cleared := a.parsed.cleared
			a.parsed = parsed{}
			st.Recorded, st.Approval = cleared.grant != nil, cleared.id()
			return cleared, nil
		}
	}
	if a.forgetParse(); st.Action != policy.Hold {
		return nil, nil
	}
	return a.clear(st)
}

func (a *approver) approveParsing(st *backend.Statement) error {
	if st.Kind == wire.Describe && a.coveredByParse(st) {
		return nil
	}
	if a.forgetParse(); st.Action != policy.Hold || !st.Verdict.AtParse {
		return nil
	}
	cleared, err := a.clear(st)
	if cleared == nil || err != nil {
		return err
	}
	if st.Kind == wire.Describe {
		st = st.Source()
	}
	a.server.Keep(st)
	a.parsed = parsed{st, cleared, time.Now()}
	return nil
}

func (a *approver) coveredByParse(st *backend.Statement) bool {
	return a.parsed.of != nil && a.parsed.of == st.Source() && time.Since(a.parsed.at) < parsedLife
}

func (a *approver) forgetParse() {
	a.parsed.cleared.release()
	a.parsed = parsed{}
}

func (a *approver) close() {
	a.forgetParse()
	a.work.abandon()
	a.scope.Close()
}

func (a *approver) transactionEnded() {
	if a.scope.Transaction() {
		a.scope.Close()
		a.scope = nil
	}
}

func (a *approver) clear(st *backend.Statement) (*clearance, error) {
	tx := &a.server.Transaction
	if err := a.work.settle(); err != nil {
		return nil, err
	}
	// Until its first part has run, a look-up would fail, or take the snapshot that SET TRANSACTION must precede.
	if st.Outline.Several && tx.Aborted() && st.Outline.Role.Controls() || !tx.Idle() && setsUp(st) {
		return nil, nil
	} else if tx.Aborted() {
		return nil, policy.Word(st.Verdict) // nobody need be asked: the server's 25P02 takes this one's place
	}
	c, err := a.describe(st)
	if err != nil {
		return nil, err
	}
	ahead := a.policy.RunsAhead && !a.scope.Open() && st.Outline.Role != script.HeldCursor // whose query runs after the review
	switch {
	case st.Outline.Several && (c.reach.Temporary || c.reach.Instead != "" || ahead && c.reach.Revocable ||
		script.Says(st.SQL, "read", "only") || script.SetsTheScene(st.SQL)):
		return nil, nil
	case c.reach.Instead != "":
		c.reach.Temporary = true
		return c, a.reads.gate.rewrite(st, []byte(c.reach.Instead))
	case c.reach.Temporary:
		return c, nil
	case ahead && (c.reach.Revocable || st.Outline.Role == script.PrepareTransaction && !st.Outline.Several):
		if fits, err := a.runAhead(st, c); fits || err != nil {
			return c, err
		}
	}
	return c, a.hold(st, c)
}

// describe gathers what rules and approvers decide by.
func (a *approver) describe(st *backend.Statement) (*clearance, error) {
	c := &clearance{open: 1, several: st.Outline.Several, statement: st.Judged(), reach: judge.Reach{Redefines: true}}
	var params []sidequery.Param
	var err error
	if runs(st) {
		if params, err = a.server.Params(st); err != nil {
			return nil, err
		}
		c.statement.Bound = true
		for _, value := range st.Values {
			c.statement.Params = append(c.statement.Params, judge.Param{Value: slices.Clone(value.Value), Binary: value.Binary})
		}
	}
	ctx := a.server.Wait.Context()
	a.verdicts.stirred() // any code may have run DISCARD TEMP, and given a name back to a real table
	if err := a.verdicts.catchUp(ctx, true); err != nil {
		return nil, firstCause(ctx, err)
	}
	if c.known = !st.Unknown; c.known {
		if c.reach, err = a.verdicts.reach(ctx, c.statement); err != nil {
			return nil, firstCause(ctx, err)
		}
	}
	if c.reach.Temporary && st.Verdict.MovesNames() && !c.several { // afterwards nothing could tell that it ran the code that was judged
		c.reach.Temporary, c.reach.Revocable, c.reach.Redefines = false, false, true
	}
	settings := st.Verdict.Settings
	if c.reach.Coverage == judge.Opaque {
		settings = []string{"*"}
	}
	if c.reach.Coverage != judge.Complete || slices.ContainsFunc(c.reach.Effects, func(e judge.Effect) bool { return e.Table == "pg_settings" }) {
		if refused := a.policy.AnySetting(); refused != nil {
			return nil, refused
		}
	}
	c.write = changes.Write{
		SQL: string(st.SQL), Params: params, Settings: settings,
		Effects: c.reach.Effects, Complete: c.reach.Coverage == judge.Complete, MaxRows: a.reviewRows,
	}
	if c.write.Masked, err = a.reads.gate.masks.maskedTables(ctx, st); err != nil {
		return nil, err
	}
	c.request = a.who
	c.request.SQL, c.request.Question, c.request.Params = c.write.SQL, st.Question, changes.Values(ctx, a.reads, params)
	c.request.Verdict, c.request.Effects, c.request.Coverage = st.Verdict, c.reach.Effects, c.reach.Coverage
	return c, a.server.Wait.Err()
}

// runAhead reports whether a write can run before anyone has approved it.
func (a *approver) runAhead(st *backend.Statement, c *clearance) (fits bool, err error) {
	if err := a.desk.Screen(c.request); err != nil {
		st.Recorded = true
		return false, err
	}
	if !runs(st) || st.Outline.Role.Controls() {
		return true, nil
	}
	tooMany, err := a.work.tooMany(c)
	return !tooMany, err
}

// hold returns once a rule or a person has approved one execution.
func (a *approver) hold(st *backend.Statement, c *clearance) error {
	session, err := a.lookUp()
	if err != nil {
		return err
	}
	if session.readOnly && !st.Outline.InParts() && stoppedByReadOnly(c) {
		return &refusal.Error{Code: refusal.Write, Reason: st.Verdict.Reason,
			Message: "pgjudge refused a write: " + strings.TrimSuffix(st.Verdict.Reason, ".") + ". The transaction is read-only, so no approval could make it run."}
	}
	if session.readOnly && !c.several && c.reach.Revocable && !st.Verdict.MovesNames() && !slices.ContainsFunc(c.reach.Effects, notifies) {
		c.reach.Temporary = true // as those are all that its code can write now
		return nil
	}
	if session.neverWaits {
		return policy.Word(st.Verdict)
	}
	request := c.request
	request.Preview = func(ctx context.Context) changes.Preview {
		c.shown = changes.Show(ctx, a.reads, c.write)
		return c.shown.Preview
	}
	scope := a.scope
	st.Recorded = true
	if c.grant, err = a.decide(request, session, "this statement", st.Verdict.Reason); err != nil {
		a.metrics.Verdict(st.Verdict.Kind, st.Verdict.Layer)
		return err
	}
	if st.Approval = c.id(); !c.grant.Bind {
		c.shown, c.scoped = nil, scope.Open()
	}
	if err := a.work.stopWaiting(); err != nil {
		c.fail(err)
		c.release()
		return err
	}
	return nil
}

// decide puts a request to the desk. While a person thinks, the transaction gives way to others.
func (a *approver) decide(request approval.Write, session settings, what, why string) (*approval.Grant, error) {
	request.Purpose, request.Scope, request.InTransaction = session.purpose, a.scope, !a.server.Transaction.Idle()
	waiting := a.server.Wait.Context()
	ctx, withdraw := context.WithCancelCause(context.WithoutCancel(waiting))
	defer withdraw(nil)
	defer context.AfterFunc(waiting, func() { withdraw(withdrawal(context.Cause(waiting))) })()
	grant, err := a.desk.Decide(ctx, request, func(id string) {
		if request.InTransaction {
			a.work.yielder.watch()
		}
		// If this fails the session has ended, which withdraws the request.
		_ = a.server.Notice(fmt.Sprintf("pgjudge is holding %s until a person approves it (request %s): %s.", what, id, why))
	})
	if err != nil {
		_ = a.work.stopWaiting() // the refusal is the one to give
		return nil, err
	}
	if grant.Remark != "" {
		_ = a.server.Notice(grant.Remark) // as above
	}
	if grant.Scope != nil {
		a.scope, a.work.active = grant.Scope, true
	}
	return grant, nil
}

// withdrawal tells approvers why a request's client no longer waits.
func withdrawal(cause error) *refusal.Error {
	if refused := refusal.From(cause); refused != nil {
		return refused
	}
	reason := "the client's connection closed"
	if told, ok := errors.AsType[*pgconn.PgError](cause); ok {
		reason = told.Message
	}
	return &refusal.Error{Code: refusal.Cancelled, Reason: reason, Message: reason}
}

// stoppedByReadOnly leaves out what code may do, since that may also not do it.
func stoppedByReadOnly(c *clearance) bool {
	mayPass := script.StartsWith(c.write.SQL, "do", "lock")
	return script.StartsWith(c.write.SQL, "grant", "revoke", "comment") || !mayPass && slices.ContainsFunc(c.reach.Effects, func(effect judge.Effect) bool {
		locksNoRow := effect.Action == "lock" && effect.Table == ""
		return effect.Via == "" && effect.Schema != "pg_temp" && effect.Table != "pg_settings" && effect.Action != "notify" && effect.Action != "other" && !locksNoRow
	})
}

func notifies(effect judge.Effect) bool { return effect.Action == "notify" }

// settings are those of the client's session that bear on a request.
type settings struct {
	readOnly   bool
	neverWaits bool
	purpose    string
}

const settingsQuery = `SELECT pg_catalog.current_setting('transaction_read_only'),
	COALESCE(pg_catalog.current_setting('pgjudge.hold', true), ''), COALESCE(pg_catalog.current_setting('pgjudge.purpose', true), '')`

func (a *approver) lookUp() (settings, error) {
	if err := a.server.Transaction.Meet(backend.Bare); err != nil {
		return settings{}, err
	}
	result, err := a.server.Side.Read(a.server.Wait.Context(), sidequery.Query{SQL: settingsQuery, Infallible: true})
	if err != nil {
		return settings{}, backend.AsRefusal(err)
	}
	row := result.Rows[0]
	return settings{readOnly: *row[0] == "on", neverWaits: strings.EqualFold(*row[1], "off"), purpose: *row[2]}, nil
}

// firstCause prefers the end of ctx to the failure that it brought about.
func firstCause(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return backend.AsRefusal(err)
}
