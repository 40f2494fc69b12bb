package proxy

import (
	"bytes"
	"context"
	"errors"

	"github.com/pgjudge/pgjudge/internal/config"
	"github.com/pgjudge/pgjudge/judge"
	"github.com/pgjudge/pgjudge/nl"
)

// statement is SQL as the server will run it, which is what gets judged.
type statement struct {
	sql        []byte // UTF-8
	paramTypes []uint32

	name      string           // on the server, if a Parse made it
	rewritten bool             // sql is not what the client sent
	answer    *nl.Answer       // it stands in for a question
	oneOff    bool             // the answer gave SQL for this execution alone, which the server has yet to parse
	prepared  *judge.Statement // it came from SQL's PREPARE
	unknown   bool             // approved code prepared it, out of the proxy's sight
}

func (st *statement) size() int64 {
	if st == nil {
		return 0
	}
	return int64(len(st.sql) + 4*len(st.paramTypes))
}

func (st *statement) question() string {
	if st.answer == nil {
		return ""
	}
	return st.answer.Question
}

// executesAnswer reports whether each execution must first go through executeAnswer.
func (st *statement) executesAnswer() bool { return st.answer != nil && st.answer.Execute != nil }

func (st *statement) forJudge() judge.Statement {
	if st.prepared != nil {
		return *st.prepared
	}
	return judge.Statement{SQL: string(st.sql), ParamTypes: st.paramTypes}
}

// boundTo is forJudge for one execution.
func (st *statement) boundTo(values boundValues) judge.Statement {
	bound := st.forJudge()
	bound.Bound, bound.Params = true, values.params
	return bound
}

// fate is what the proxy does with a statement that it does not refuse.
type fate uint8

const (
	pass    fate = iota // forward it
	hold                // forward it once a person or a rule approves
	observe             // forward it, and record that block mode would not
)

// receive takes a client's text to a verdict: it decodes st.sql, answers a
// question in it, judges it, and turns a request for read-write into one for
// read-only. Whatever text st then holds, the verdict is on that very text.
func (s *session) receive(st *statement) (*judge.Verdict, error) {
	s.subject = st
	if err := s.decode(st); err != nil {
		return s.unreadable(err)
	}
	if err := s.answerQuestion(st); err != nil {
		return nil, err
	}
	v, err := s.verdict(st)
	if err != nil || s.mode != config.Block || v.ReadOnlySQL == "" {
		return v, err
	}
	st.sql, st.rewritten = []byte(v.ReadOnlySQL), true
	return s.verdict(st)
}

// unreadable passes on a failure to decode, except in observe mode, which forwards even that.
func (s *session) unreadable(err error) (*judge.Verdict, error) {
	if refused, ok := errors.AsType[*refusal](err); ok && s.mode == config.Observe {
		return &judge.Verdict{Kind: judge.Invalid, Code: refused.code, Reason: refused.message}, nil
	}
	return nil, err
}

var unknownText = &judge.Verdict{Kind: judge.Unproven, Code: "25006", Reason: "pgjudge did not see the text of this prepared statement"}

// verdict judges a statement as it stands now. A cache hit does not wait.
func (s *session) verdict(st *statement) (*judge.Verdict, error) {
	if st.unknown {
		return unknownText, nil
	}
	if s.trust == trusted && st.prepared == nil {
		if v := s.judge.Cached(st.sql, st.paramTypes); v != nil {
			return v, nil
		}
	}
	return s.judgeSlowly(st.forJudge())
}

func (s *session) judgeSlowly(st judge.Statement) (v *judge.Verdict, err error) {
	err = s.wait(s.limits.StatementTime, func(ctx context.Context) error {
		v, err = s.judgeNow(ctx, st)
		return err
	})
	return v, err
}

// judgeNow runs inside a wait.
func (s *session) judgeNow(ctx context.Context, st judge.Statement) (*judge.Verdict, error) {
	if err := s.regainTrust(ctx); err != nil {
		return nil, err
	}
	v := s.judge.Judge(ctx, st)
	if s.trust != trusted {
		v = distrusted(ctx, st.SQL, v)
	}
	return v, nil
}

var staysReadWrite = &judge.Verdict{Kind: judge.Write, Code: "25006", Reason: "it asks for a read-write transaction"}

// decide applies the connection's mode and the user's limits to a verdict.
func (s *session) decide(st *statement, v *judge.Verdict) (fate, error) {
	refused := s.objection(v)
	switch {
	case refused == nil:
		return pass, nil
	case s.mode == config.Observe && st.question() == "": // a model's SQL is never just observed
		return observe, nil
	case s.mode == config.Approve && s.srv.options.Desk != nil && (refused.verdict.Kind == judge.Write || refused.verdict.Kind == judge.Unproven):
		return hold, nil
	}
	if st.answer != nil {
		refused.position = 0 // it points into SQL that the client did not write
	}
	return 0, refused
}

// objection returns why a statement may not simply run, or nil. The model's
// word counts only where the read-only backstop stands behind it.
func (s *session) objection(v *judge.Verdict) *refusal {
	if len(v.Settings) > 0 {
		if refused := forbiddenSetting(s.limits, v.Settings); refused != nil && (v.Passes() || v.Vouched || s.mode == config.Approve) {
			return refused
		}
	}
	switch vouched := v.Kind == judge.Unproven && v.Vouched && s.mode != config.Approve; {
	case !v.Passes() && !vouched:
		return refusalOf(v)
	case s.mode == config.Block && v.ReadOnlySQL != "":
		return refusalOf(staysReadWrite)
	}
	return nil
}

// begin clears one execution of a statement, by a Query or a Bind, and records
// it. It returns nil for an ordinary one, of which nothing need be remembered.
func (s *session) begin(st *statement, v *judge.Verdict, values boundValues) (*execution, error) {
	fate, err := s.decide(st, v)
	if err != nil {
		return nil, err
	}
	var approved clearance
	if fate == hold {
		if approved, err = s.hold(st, v, values); err != nil {
			return nil, err
		}
	} else {
		s.approvedParse = nil
		s.recordForwarded(st, v, values, fate)
	}
	if err := s.closeFragileBefore(v); err != nil {
		return nil, err
	}
	if fate == pass && st.answer == nil && len(v.Prepares) == 0 && !s.limitsResults() {
		return nil, nil
	}
	if err := s.notePrepares(v.Prepares); err != nil {
		return nil, err
	}
	return &execution{
		prepares: v.Prepares, answer: st.answer, kept: s.newKeptAnswer(st), maxRows: approved.maxRows,
		approved: fate == hold, limited: fate != observe && s.limitsResults(),
		mayCopyIn: fate != pass && bytes.Contains(bytes.ToLower(st.sql), []byte("copy")),
	}, nil
}
