package backend

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgjudge/pgjudge/internal/base/sqltext"
)

// state is what pgjudge has made of the server's transaction.
type state uint8

const (
	idle    state = iota // there is none
	guarded              // there is none, and the next will be read-only
	altered              // there is no block, but the client's batch has changed its session, which its failure must undo
	open                 // the client's block
	fenced               // the same, under a read-only savepoint
	watched              // the same, and the savepoint must end with nothing written
	aborted

	// The same four for a block that pgjudge began, to stand for the one transaction of a string or a batch.
	implicit
	implicitFenced
	implicitWatched
	implicitAborted

	unsettled // the client has begun or ended one, and its reply will tell
)

// Need is what a statement asks of its transaction.
type Need uint8

// The needs.
const (
	AsItIs          Need = iota
	ReadOnly             // nothing can be written
	ReadOnlyInBlock      // the same, in a transaction that lasts until the client's batch ends
	Watched              // the same, even by code that makes its transaction writable
	Bare                 // nothing of pgjudge's shows, as transaction control and settings need
	InBlock              // bare, and nothing commits by itself
	needs
)

type move struct {
	do func(*Transaction) error
	to state
}

var (
	toGuarded  = move{(*Transaction).guard, guarded}
	toIdle     = move{(*Transaction).unguard, idle}
	toImplicit = move{(*Transaction).begin, implicit}
	toFenced   = move{(*Transaction).fence, fenced}
	toWatched  = move{(*Transaction).fence, watched}
	toOpen     = move{(*Transaction).unfence, open}
	inspected  = move{(*Transaction).inspect, open}

	toImplicitFenced  = move{(*Transaction).fence, implicitFenced}
	toImplicitWatched = move{(*Transaction).fence, implicitWatched}
	backToImplicit    = move{(*Transaction).unfence, implicit}
	implicitInspected = move{(*Transaction).inspect, implicit}
)

// moves has the next step from each state towards each need. Without one, the need is met.
var moves = [unsettled + 1][needs]move{
	idle:            {ReadOnly: toGuarded, ReadOnlyInBlock: toImplicit, Watched: toImplicit, InBlock: toImplicit},
	altered:         {ReadOnly: toImplicit, ReadOnlyInBlock: toImplicit, Watched: toImplicit, InBlock: toImplicit},
	guarded:         {ReadOnlyInBlock: toIdle, Watched: toIdle, Bare: toIdle, InBlock: toIdle},
	open:            {ReadOnly: toFenced, ReadOnlyInBlock: toFenced, Watched: toWatched},
	fenced:          {Watched: toOpen, Bare: toOpen, InBlock: toOpen},
	watched:         {ReadOnlyInBlock: inspected, Bare: inspected, InBlock: inspected},
	implicit:        {ReadOnly: toImplicitFenced, ReadOnlyInBlock: toImplicitFenced, Watched: toImplicitWatched},
	implicitFenced:  {Watched: backToImplicit, Bare: backToImplicit, InBlock: backToImplicit},
	implicitWatched: {ReadOnlyInBlock: implicitInspected, Bare: implicitInspected, InBlock: implicitInspected},
}

// withoutFences is for a connection that is read-only as a whole, or not at all.
var withoutFences = [needs]Need{ReadOnlyInBlock: InBlock, InBlock: InBlock}

// Transaction puts the server's transaction in the state that each statement
// needs. It moves only when the need changes, so a run of reads costs nothing
// after the first. Before a move it waits for all replies, so it never guesses.
type Transaction struct {
	side     *Side
	wait     *Wait
	fences   bool
	liftable bool
	state    state

	clientsDefault bool // its default_transaction_read_only, while guarded

	// unconfirmed says that a guarded transaction is ending. Its code may have turned the guard off, which the server reports only then.
	unconfirmed bool
}

// Meet takes the transaction to a state that meets a need.
func (t *Transaction) Meet(need Need) error {
	if !t.fences {
		need = withoutFences[need]
	}
	t.unconfirmed = t.unconfirmed && !t.side.link.ledger.idle()
	for need != AsItIs && (t.state == unsettled || t.unconfirmed || moves[t.state][need].do != nil) {
		if err := t.Settle(); err != nil {
			return err
		}
		if next := moves[t.state][need]; next.do != nil {
			if err := next.do(t); err != nil {
				return err
			}
			t.state = next.to
		}
	}
	return nil
}

// Controlled notes that the client's transaction control has been sent. No fence
// outlasts that. In an implicit transaction it must have run, and Settle must follow.
func (t *Transaction) Controlled() {
	switch t.mayHaveEnded(); {
	case t.Implicit():
		t.state = implicit
	case t.state != guarded:
		t.state = unsettled
	}
}

// Alter notes that the Execute of a SET, or the like, is being sent.
func (t *Transaction) Alter() {
	if t.fences && t.state == idle {
		t.state = altered
	}
}

// Altered reports whether the batch has had one, so that its next statement may begin an implicit transaction.
func (t *Transaction) Altered() bool { return t.state == altered }

func (t *Transaction) mayHaveEnded() {
	if t.unconfirmed = t.state == guarded; t.state == altered {
		t.state = idle
	}
}

// Settle waits for all replies, and makes the state exact. Outside a block it
// ends the transaction of the client's batch if that has only read so far, and otherwise makes it a block.
func (t *Transaction) Settle() error {
	link, ctx := t.side.link, t.wait.Lasting()
	at, err := link.drain(ctx)
	if err == nil && t.state == altered && at.batch != synced {
		t.state = implicit
		return t.begin()
	}
	if err == nil && at.batch != synced && !at.inBlock {
		if err = link.sync(); err == nil {
			at, err = link.drain(ctx)
		}
	}
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return err
	}
	switch t.unconfirmed = false; {
	case at.status == txIdle && t.state != guarded:
		t.state = idle
	case at.status == txAborted && t.Implicit():
		t.state = implicitAborted
	case at.status == txAborted:
		t.state = aborted
	case at.status == txOpen && t.state == implicitAborted:
		t.state = implicit
	case at.status == txOpen && t.state != fenced && t.state != watched && !t.Implicit():
		t.state = open
	}
	return nil
}

// Implicit reports whether pgjudge has begun the transaction, and must end it with the client's batch.
func (t *Transaction) Implicit() bool { return t.state >= implicit && t.state <= implicitAborted }

// Idle reports whether there was no transaction at the last Settle.
func (t *Transaction) Idle() bool { return t.state <= altered }

// Aborted reports whether the transaction had failed at the last Settle.
func (t *Transaction) Aborted() bool { return t.state == aborted || t.state == implicitAborted }

func (t *Transaction) guard() error {
	reported := t.side.reported
	t.clientsDefault = reported.readOnly.Load()
	reported.readOnlyOwner.Store(beingMended)
	err := t.side.do("SET " + readOnlySetting + " = on")
	switch {
	case err != nil:
		reported.readOnlyOwner.Store(clientsOwn)
	case !reported.readOnly.Load():
		err = errLifted
	default:
		reported.readOnlyOwner.Store(keptOn)
	}
	return err
}

func (t *Transaction) unguard() error {
	t.side.reported.readOnlyOwner.Store(beingMended)
	if !t.clientsDefault {
		t.side.insist("give a setting back", "SET "+readOnlySetting+" = off")
	}
	t.side.reported.readOnlyOwner.Store(clientsOwn)
	return context.Cause(t.side.link.life)
}

func (t *Transaction) begin() error {
	t.side.insist("begin a transaction", "BEGIN")
	return context.Cause(t.side.link.life)
}

// fence need not wait: if it fails, the transaction is aborted and nothing runs.
func (t *Transaction) fence() error {
	return t.side.start(new(capture), "SAVEPOINT "+t.side.link.name+"_read", "SET LOCAL transaction_read_only = on")
}

// unfence relies on the end of a savepoint, which makes the transaction as writable as it was.
func (t *Transaction) unfence() error { return t.side.do("RELEASE " + t.side.link.name + "_read") }

// ownTransactionIDs counts those of the transaction and its savepoints. The server gives a savepoint one at its first write.
const ownTransactionIDs = `SELECT CASE WHEN pg_catalog.pg_current_xact_id_if_assigned() IS NOT NULL THEN (
	SELECT pg_catalog.count(transactionid) FROM pg_catalog.pg_lock_status()
	WHERE granted AND pid OPERATOR(pg_catalog.=) pg_catalog.pg_backend_pid()) ELSE 0 END`

var errWrote = Fatal("42501", "pgjudge closed the connection: a function that was judged a read made its transaction writable, and wrote. Nothing was committed.")

// inspect is unfence, and ends the session if anything was written under the savepoint.
func (t *Transaction) inspect() error {
	counts, err := t.side.ask(ownTransactionIDs, "RELEASE "+t.side.link.name+"_read", ownTransactionIDs)
	if err == nil && (len(counts) != 2 || *counts[0][0] != *counts[1][0]) {
		t.side.link.ledger.recorder.caught()
		t.side.link.end(errWrote)
		return errWrote
	}
	return err
}

// Liftable reports whether code can make a read-only transaction writable, by RESET transaction_read_only.
func (t *Transaction) Liftable() bool { return t.liftable }

// Replan has prepared statements and functions look their names up again. The
// server does not when a new object comes to hide the one that they found.
func (t *Transaction) Replan() error {
	if err := t.Settle(); err != nil || t.Aborted() {
		return err
	}
	return t.side.do("DISCARD PLANS")
}

// RunDeferred runs the triggers and checks that wait for the commit. An error is the client's own.
func (t *Transaction) RunDeferred() error {
	if err := t.Meet(Bare); err != nil {
		return err
	}
	t.wait.Context()
	return t.side.expose("SET CONSTRAINTS ALL IMMEDIATE")
}

// Seal makes the rest of the transaction read-only, its commit included. That lasts only
// as long as the savepoint it is under, so it first releases the client's, given oldest first.
func (t *Transaction) Seal(savepoints []string) error {
	encoding, err := t.side.Encoding(t.wait.Context())
	if err != nil {
		return err
	}
	var texts []string
	for _, name := range slices.Backward(savepoints) {
		release, err := encoding.Encode([]byte("RELEASE " + sqltext.QuoteIdent(name)))
		if err != nil {
			return err
		}
		texts = append(texts, string(release))
	}
	return t.side.do(append(texts, "SET LOCAL transaction_read_only = on")...)
}

// Unseal is for the transaction that COMMIT AND CHAIN has begun, which inherits a seal.
func (t *Transaction) Unseal() error { return t.side.do("SET LOCAL transaction_read_only = off") }

// Commit ends an implicit transaction, or that of a statement which ran outside
// any block. An error is the client's own.
func (t *Transaction) Commit() error {
	t.wait.Context()
	var commit []string
	if t.Implicit() {
		commit = []string{"COMMIT"}
	}
	if err := t.side.expose(commit...); err != nil {
		return err
	}
	t.state = idle
	return nil
}

// Rollback ends the transaction, unseen by the client. A batch that has failed
// stays so. With reopen the client is left an empty transaction in its place,
// aborted if the old one was.
func (t *Transaction) Rollback(reopen bool) error {
	link, ctx := t.side.link, t.wait.Lasting()
	before, err := link.await(ctx, nil)
	if err == nil && before.batch != synced {
		err = link.sync()
	}
	at, drainErr := link.drain(ctx)
	if err = errors.Join(err, drainErr); err != nil {
		return err
	}
	if at.status != txIdle {
		t.side.insist("roll a transaction back", "ROLLBACK")
	}
	switch reopen = reopen && at.status != txIdle; {
	case !reopen && t.state != guarded:
		t.state = idle
	case reopen && t.Implicit():
		t.state, err = implicit, t.begin()
	case reopen:
		t.state, err = open, t.begin()
	}
	if err == nil && (before.batch == failed || reopen && at.status == txAborted) {
		err = link.sendNew(request{capture: new(capture)}, &pgproto3.Parse{Name: link.name, Query: standIn})
		if before.batch != failed {
			err = errors.Join(err, link.sync())
		}
	}
	_, drainErr = link.await(ctx, nil)
	return errors.Join(err, drainErr, context.Cause(link.life))
}
