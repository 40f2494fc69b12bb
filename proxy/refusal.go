package proxy

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgjudge/pgjudge/internal/audit"
	"github.com/pgjudge/pgjudge/internal/config"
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

// forbiddenSetting returns the refusal for changing a setting that the
// operator has fixed for this user, or nil.
func forbiddenSetting(limits config.Limits, settings []string) *refusal {
	refuse := func(reason string) *refusal {
		return refusalOf(&judge.Verdict{Kind: judge.Forbidden, Code: "42501", Reason: reason})
	}
	_, rolePinned := limits.Pin["role"]
	fixedRole := limits.ForbidSetRole || rolePinned
	for _, name := range settings {
		_, pinned := limits.Pin[name]
		switch {
		case fixedRole && slices.Contains([]string{"role", "session_authorization"}, name):
			return refuse("this user may not change its role")
		case pinned:
			return refuse("the operator has pinned the setting " + name + " for this user")
		case name == livenessSetting && limits.StatementTime > 0:
			return refuse("this user's time limit relies on the setting " + name)
		case name == "*" && (fixedRole || len(limits.Pin) > 0):
			return refuse("it may change any setting, and the operator has fixed some for this user")
		}
	}
	return nil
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

func (s *session) recordRefusal(refused *refusal) {
	record := s.newRecord(s.subject, refused.verdict)
	record.Action, record.Code = audit.Refused, refused.code
	if refused.verdict == nil {
		record.Verdict, record.Reason = judge.Invalid.String(), cmp.Or(refused.cause, refused.message)
	} else {
		s.srv.options.Metrics.Verdict(refused.verdict.Kind, refused.verdict.Layer)
	}
	s.srv.options.Audit.Record(&record)
	s.log.Debug("refused", "code", refused.code)
}

// newRecord begins an audit record. Either argument may be nil.
func (s *session) newRecord(st *statement, v *judge.Verdict) audit.Record {
	record := audit.Record{User: s.user, Database: s.client.Database, Client: s.address, Connection: s.id}
	if st != nil {
		record.SQL, record.Question = st.sql, st.question()
	}
	if v != nil {
		record.Verdict, record.Layer, record.Reason = v.Kind.String(), v.Layer.String(), v.Reason
	}
	return record
}
