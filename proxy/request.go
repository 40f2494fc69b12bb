package proxy

import (
	"github.com/pgjudge/pgjudge/judge"
	"github.com/pgjudge/pgjudge/nl"
)

// The client's messages, by their type byte.
const (
	msgBind         = 'B'
	msgClose        = 'C'
	msgCopyData     = 'd'
	msgCopyDone     = 'c'
	msgCopyFail     = 'f'
	msgDescribe     = 'D'
	msgExecute      = 'E'
	msgFlush        = 'H'
	msgFunctionCall = 'F'
	msgParse        = 'P'
	msgQuery        = 'Q'
	msgSync         = 'S'
	msgTerminate    = 'X'
)

// The server's messages, by their type byte.
const (
	replyBindComplete    = '2'
	replyCloseComplete   = '3'
	replyCommandComplete = 'C'
	replyCopyData        = 'd'
	replyCopyIn          = 'G'
	replyDataRow         = 'D'
	replyEmptyQuery      = 'I'
	replyError           = 'E'
	replyFunctionResult  = 'V'
	replyNoData          = 'n'
	replyNotice          = 'N'
	replyNotification    = 'A'
	replyParameterStatus = 'S'
	replyParameterTypes  = 't'
	replyParseComplete   = '1'
	replyPortalSuspended = 's'
	replyReady           = 'Z'
	replyRowDescription  = 'T'
)

// The transaction statuses of ReadyForQuery.
const (
	txIdle    = 'I'
	txOpen    = 'T'
	txAborted = 'E'
)

// request is a message that has gone to the server and awaits its replies.
type request struct {
	kind byte

	// What it changes, once the server confirms it.
	target    target
	name      string
	statement *statement // of a Parse
	run       *execution // of a Bind, Execute or Query; nil for an ordinary one

	// How its replies are treated. With none of these set they are just relayed.
	notices []string // go to the client first
	refusal *refusal // replaces its error
	quiet   bool     // the client is not told that it completed
	capture *capture // it is the proxy's own, and the client sees nothing of it
	guard   *guard   // its result is bounded
}

// target is the kind of name that a request sets or drops.
type target uint8

const (
	noTarget target = iota
	statementTarget
	portalTarget
)

// endsBatch reports whether the server answers with ReadyForQuery, even after an error.
func (r *request) endsBatch() bool {
	return r.kind == msgSync || r.kind == msgQuery || r.kind == msgFunctionCall
}

// completedBy reports whether a reply other than an error is the request's last.
func (r *request) completedBy(reply byte) bool {
	switch r.kind {
	case msgParse:
		return reply == replyParseComplete
	case msgBind:
		return reply == replyBindComplete
	case msgClose:
		return reply == replyCloseComplete
	case msgDescribe:
		return reply == replyRowDescription || reply == replyNoData
	case msgExecute:
		return reply == replyCommandComplete || reply == replyEmptyQuery || reply == replyPortalSuspended
	}
	return reply == replyReady
}

// prepares reports whether the request runs SQL that changes prepared statements.
func (r *request) prepares() bool {
	return r.kind != msgBind && r.run != nil && len(r.run.prepares) > 0
}

// execution is what must be remembered about a portal or a Query while it runs.
type execution struct {
	prepares  []judge.Preparation
	mayCopyIn bool
	limited   bool // the user's result limits apply
	approved  bool
	maxRows   *int64 // an approval's bound on the rows that it may touch

	answer    *nl.Answer
	announced bool        // the answer's notices have been sent
	kept      *keptAnswer // its first rows, if there is a console to show them

	// The size of the result so far, which the reply goroutine keeps.
	rows, bytes int64
}
