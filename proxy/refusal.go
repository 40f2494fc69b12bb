package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgjudge/pgjudge/judge"
)

// standIn goes to the server in place of a refused statement. It fails as soon
// as it is parsed, whatever the role, search path or transaction.
const standIn = `SELECT 'pgjudge refused a statement'::pg_catalog.int4`

// refusal is an error that the client gets in place of one message's replies.
// Any other error from a handler ends the connection.
type refusal struct {
	code, message, hint string
	position            int

	// early errors are those that the server raises even in an aborted
	// transaction. Any other yields to the server's 25P02 there.
	early bool

	verdict  *judge.Verdict // nil if the judge was not the cause
	cause    string         // the audit log's reason, where message may quote the client's data
	recorded bool           // it is in the audit log already
}

func (r *refusal) Error() string { return r.message }

var errMalformed = &refusal{code: "08P01", message: "invalid message format", early: true}

// refusalOf words a verdict. Many drivers show only the main message, so that
// names pgjudge, the reason and the remedy.
func refusalOf(v *judge.Verdict) *refusal {
	r := &refusal{code: cmp.Or(v.Code, "25006"), hint: v.Hint, position: v.Position, verdict: v}
	reason := strings.TrimSuffix(v.Reason, ".")
	switch {
	case v.Code == "42601":
		r.message, r.early = v.Reason, true
	case v.Kind == judge.Write:
		r.message = "pgjudge refused a write: " + reason + ". This connection is read-only."
	case v.Kind == judge.Forbidden:
		r.message = "pgjudge refused a statement against policy: " + reason + "."
	case v.Kind == judge.Invalid:
		r.message = "pgjudge could not judge the statement: " + reason + "."
	default:
		r.message = "pgjudge refused a statement that it cannot show to be a read: " + reason +
			strings.TrimSpace(". This connection is read-only. "+v.Hint)
		r.hint = ""
	}
	return r
}

// refuse makes the server fail where the client's message would have run, so
// that the error keeps its place in a pipeline and aborts the transaction.
// unnamed says that the message was a Parse of the unnamed statement, which
// drops the old one even when it fails.
func (s *session) refuse(kind byte, unnamed bool, refused *refusal) error {
	r := &request{refusal: refused}
	var message pgproto3.FrontendMessage = &pgproto3.Parse{Name: s.srv.ownName, Query: standIn}
	switch {
	case kind == msgQuery:
		message = &pgproto3.Query{String: standIn}
	case kind == msgFunctionCall:
		message = &pgproto3.FunctionCall{Function: 0} // no function has that OID
	case unnamed:
		message, r.target = &pgproto3.Parse{Query: standIn}, statementTarget
	}
	err := s.sendNew(r, message)
	if !errors.Is(err, errSkipped) && !refused.recorded {
		s.recordRefusal(refused)
	}
	return err
}

// fatal is an error that ends a connection, and that its client is shown.
func fatal(code, format string, args ...any) *pgconn.PgError {
	return &pgconn.PgError{Severity: "FATAL", Code: code, Message: fmt.Sprintf(format, args...)}
}
