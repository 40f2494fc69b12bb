package backend

import (
	"bytes"
	"cmp"
	"log/slog"
	"sync"
	"time"

	"github.com/pgjudge/pgjudge/internal/base/refusal"
	"github.com/pgjudge/pgjudge/internal/base/sqltext"
	"github.com/pgjudge/pgjudge/internal/history"
	"github.com/pgjudge/pgjudge/internal/metrics"
	"github.com/pgjudge/pgjudge/internal/policy"
	"github.com/pgjudge/pgjudge/judge"
)

const maxLoggedSQL = 2 << 10

// recorder gives each statement its one record, whichever goroutine learns first how it ended.
type recorder struct {
	audit   *history.Log // may be nil
	metrics *metrics.Metrics
	log     *slog.Logger
	who     history.Record

	mu sync.Mutex // guards Statement.Recorded, once the statement is sent
}

// claim reports whether st still needs its record.
func (r *recorder) claim(st *Statement) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	needed := !st.Recorded
	st.Recorded = true
	return needed
}

// forwarding counts a statement that is about to run.
func (r *recorder) forwarding(st *Statement) {
	v := st.Verdict
	r.metrics.Verdict(v.Kind, v.Layer)
	if st.Action != policy.Observe {
		return
	}
	reason := v.Reason
	if v.Code == sqltext.SyntaxError {
		reason = "it does not parse" // the parser's own words may quote a literal
	}
	r.log.Warn("block mode would refuse this statement", "verdict", v.Kind.String(), "reason", reason,
		"sql", sqltext.Redact(string(st.SQL[:min(len(st.SQL), maxLoggedSQL)])))
}

func (r *recorder) ended(st *Statement) {
	switch breach := st.result.breach.Load(); {
	case r.audit == nil:
	case breach != nil:
		r.refused(st, breach)
	case st.result.failure != nil:
		r.forwarded(st, history.Failed, nil, st.result.failure.Code)
	default:
		r.forwarded(st, history.OK, st.result.tag, "")
	}
}

func (r *recorder) lost(st *Statement) {
	if st.result.failure != nil { // the server said why it was closing
		r.ended(st)
	} else if r.audit != nil {
		r.forwarded(st, history.Unknown, nil, "")
	}
}

func (r *recorder) forwarded(st *Statement, outcome history.Outcome, tag []byte, code string) {
	if r.claim(st) {
		record := r.describe(st)
		record.Action, record.WouldRefuse = history.Forwarded, st.Action == policy.Observe
		record.Outcome, record.Tag, record.Error, record.Took = outcome, tag, code, time.Since(st.started)
		r.audit.Record(&record)
	}
}

func (r *recorder) refused(st *Statement, refused *refusal.Error) {
	if !r.claim(st) && st.Approval == "" { // an approval's record does not say that it was then refused
		return
	}
	record := r.describe(st)
	record.Action, record.Code, record.Reason = history.Refused, refused.Code, cmp.Or(refused.Reason, refused.Message)
	if st.Verdict == nil {
		record.Verdict = judge.Invalid.String()
	} else if st.Action == policy.Refuse {
		r.metrics.Verdict(st.Verdict.Kind, st.Verdict.Layer)
	}
	r.audit.Record(&record)
	r.log.Debug("refused", "code", refused.Code)
}

// caught records a write that an inspection found. Any of the reads since the last one may have made it.
func (r *recorder) caught() {
	record := r.who
	record.Action, record.Verdict, record.Code, record.Reason = history.Refused, judge.Write.String(), errWrote.Code, errWrote.Message
	r.audit.Record(&record)
}

func (r *recorder) describe(st *Statement) history.Record {
	record := r.who
	record.SQL, record.Params, record.Question, record.Approval = st.SQL, st.params, st.Question, st.Approval
	if st.Rewritten != nil && !bytes.Equal(st.Rewritten, st.SQL) {
		record.Rewritten = st.Rewritten
	}
	if v := st.Verdict; v != nil {
		record.Verdict, record.Layer, record.Reason = v.Kind.String(), v.Layer.String(), v.Reason
	}
	return record
}
