package proxy

import (
	"sync"

	"github.com/pgjudge/pgjudge/judge"
)

// batch is how far the server has come since its last ReadyForQuery.
type batch uint8

const (
	synced    batch = iota // it has done nothing since
	preparing              // it has parsed, described or closed: a Sync now would be harmless
	concluded              // it has just run a COMMIT or ROLLBACK: so would a Sync, which alone tells what is left open
	running                // it has bound a portal, which a Sync outside a transaction block would end
	failed                 // it has raised an error, and skips everything up to Sync
)

// position is where the server stands, as far as its replies have shown.
type position struct {
	batch   batch
	status  byte // of the last ReadyForQuery
	inBlock bool // it is certainly in a transaction block, which a Sync does not end
	copyIn  bool // it is waiting for the data of a COPY
}

// ledger is the state that a session's two goroutines share. The front one
// pushes each request as it sends it; the reply one settles them in order.
type ledger struct {
	mu    sync.Mutex
	queue []request // queue[head:] await replies
	head  int
	position

	// doomed says that a stand-in is among the requests since the last Sync.
	doomed bool

	statements    names[statement]
	portals       names[execution]
	preparedBytes int64      // of the named statements
	spare         *statement // a replaced unnamed one, for the next Parse to reuse

	waiting bool          // the front goroutine is busy with a message, and wants to hear of progress
	wake    chan struct{} // holds at most one signal of progress
	clock   *watchdog     // nil unless the user has time limits
}

func (l *ledger) init(clock *watchdog) {
	l.status, l.wake, l.clock = txIdle, make(chan struct{}, 1), clock
}

// push records a request, unless the server would skip it.
func (l *ledger) push(r *request) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.kind != msgSync && l.skips() {
		return false
	}
	if l.head > 0 && len(l.queue) == cap(l.queue) {
		kept := copy(l.queue, l.queue[l.head:])
		clear(l.queue[kept:])
		l.queue, l.head = l.queue[:kept], 0
	}
	l.queue = append(l.queue, *r)
	l.count(r, +1)
	l.doomed = r.refusal != nil && !r.endsBatch()
	switch {
	case r.target == statementTarget:
		l.statements.expect(r.name, r.statement)
	case r.target == portalTarget:
		l.portals.expect(r.name, r.run)
	case r.endsBatch() || r.prepares():
		l.statements.latest.valid, l.portals.latest.valid = false, false
	}
	l.tick(false)
	return true
}

func (l *ledger) count(r *request, delta int) {
	switch {
	case r.target == statementTarget:
		l.statements.count(r.name, delta)
	case r.target == portalTarget:
		l.portals.count(r.name, delta)
	case r.kind == msgQuery:
		l.statements.unnamedInFlight += delta
	}
	if r.prepares() {
		l.statements.namedInFlight += delta
	}
}

// first copies out the request that the next reply belongs to, if there is one.
func (l *ledger) first(r *request) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.head == len(l.queue) {
		return false
	}
	*r = l.queue[l.head]
	return true
}

// complete settles the first request as a success. status is that of the
// ReadyForQuery that ended it, if one did. concludes says that it ran a COMMIT or ROLLBACK.
func (l *ledger) complete(status byte, concludes bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := &l.queue[l.head]
	switch {
	case r.target == statementTarget:
		l.setStatement(r.name, r.statement)
	case r.target == portalTarget:
		l.portals.set(r.name, r.run)
	case r.kind == msgQuery:
		l.setStatement("", nil)
	}
	switch {
	case r.endsBatch():
		l.position = position{batch: synced, status: status, inBlock: status != txIdle}
		if status == txIdle {
			l.portals.unnamed = nil
			clear(l.portals.named)
		}
	case r.kind == msgExecute && concludes:
		l.batch = concluded
	case r.kind == msgBind || r.kind == msgExecute:
		l.batch = running
	default:
		l.batch = max(l.batch, preparing)
	}
	l.pop()
}

// fail settles the first request, which is of the extended protocol, as an
// error, along with all that the server will skip because of it.
func (l *ledger) fail() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r := &l.queue[l.head]; r.kind == msgParse && r.target == statementTarget && r.name == "" {
		l.statements.unnamed = nil // the server drops the old one before it parses
	}
	l.batch = failed
	for l.head < len(l.queue) && l.queue[l.head].kind != msgSync {
		l.pop()
	}
}

// idleQueue is the most room that an empty queue keeps.
const idleQueue = 16

func (l *ledger) pop() {
	r := &l.queue[l.head]
	ran := r.kind == msgExecute || r.endsBatch()
	l.count(r, -1)
	*r = request{}
	l.copyIn = false
	if l.head++; l.head == len(l.queue) {
		if l.queue, l.head = l.queue[:0], 0; cap(l.queue) > idleQueue {
			l.queue = nil
		}
		if l.waiting {
			l.signal()
		}
	}
	l.tick(ran)
}

func (l *ledger) signal() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// maxSpare is the largest statement whose memory is kept for reuse.
const maxSpare = 4 << 10

func (l *ledger) setStatement(name string, st *statement) {
	old := l.statements.set(name, st)
	switch {
	case name != "":
		l.preparedBytes += st.size() - old.size()
	case old != nil && cap(old.sql) <= maxSpare:
		l.spare = old
	}
}

// newStatement returns an empty statement. Only a later request can replace
// the unnamed one, so by then the front goroutine has finished with it.
func (l *ledger) newStatement() *statement {
	l.mu.Lock()
	defer l.mu.Unlock()
	st := l.spare
	if l.spare = nil; st == nil {
		return new(statement)
	}
	*st = statement{sql: st.sql[:0], paramTypes: st.paramTypes[:0]}
	return st
}

// prepare applies a PREPARE, DEALLOCATE or DISCARD ALL that the server has completed.
func (l *ledger) prepare(p judge.Preparation) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case p.Name == "":
		l.statements.named, l.preparedBytes = nil, 0
	case p.Statement == nil:
		l.setStatement(p.Name, nil)
	default:
		l.setStatement(p.Name, &statement{name: p.Name, sql: []byte(p.Statement.SQL), paramTypes: p.Statement.ParamTypes, prepared: p.Statement})
	}
}

// disown marks a prepared statement as one whose text the proxy does not know.
func (l *ledger) disown(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.setStatement(name, &statement{name: name, unknown: true})
}

func (l *ledger) findStatement(name []byte) (*statement, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.statements.find(name)
}

func (l *ledger) findPortal(name []byte) (run *execution, sure, justBound bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	run, sure = l.portals.find(name)
	return run, sure, l.portals.latest.valid && l.portals.latest.name == string(name)
}

// held returns how many named statements and portals the proxy is remembering
// or has in flight, and the bytes of the statements.
func (l *ledger) held() (count int, bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.statements.named) + l.statements.namedInFlight + len(l.portals.named), l.preparedBytes
}

// update changes the position, and tells a waiting front goroutine.
func (l *ledger) update(change func(*position)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.position)
	l.signal()
}

// where returns the position, and whether the server has answered everything.
func (l *ledger) where() (at position, settled bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.position, l.head == len(l.queue)
}

func (l *ledger) empty() bool {
	_, settled := l.where()
	return settled
}

func (l *ledger) skips() bool { return l.doomed || (l.batch == failed && l.head == len(l.queue)) }

// backlog returns how many requests are in flight, and whether the server
// would ignore anything but a Sync.
func (l *ledger) backlog() (inFlight int, skipping bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.queue) - l.head, l.skips()
}

// idle reports whether closing the connection would lose nothing.
func (l *ledger) idle() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.head == len(l.queue) && l.batch == synced && l.status == txIdle && !l.waiting
}

func (l *ledger) setWaiting(waiting bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = waiting
	l.tick(false)
}
