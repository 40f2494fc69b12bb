package proxy

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgjudge/pgjudge/judge"
	"github.com/pgjudge/pgjudge/wire"
)

// onQuery handles the simple protocol. The whole string has one verdict, so
// none of it runs if any of it is refused.
func (s *session) onQuery(message wire.Message) error {
	text, rest, ok := wire.CutString(message.Body())
	if !ok || len(rest) > 0 {
		return errMalformed
	}
	st := &s.current
	st.sql = text
	v, err := s.receive(st)
	if err == nil && st.executesAnswer() {
		if st, err = s.executeAnswer(st); err == nil {
			v, err = s.verdict(st)
		}
	}
	if err == nil && v.AtBind { // no values will come
		v, err = s.judgeSlowly(st.boundTo(boundValues{}))
	}
	if err != nil {
		return err
	}
	if st.rewritten {
		if text, err = s.encode(st.sql); err != nil {
			return err
		}
		if message, err = (&pgproto3.Query{String: string(text)}).Encode(nil); err != nil {
			return err
		}
	}
	run, err := s.begin(st, v, boundValues{})
	switch {
	case err != nil:
		return err
	case run != nil && run.maxRows != nil:
		return s.runBounded(string(text), run)
	}
	return s.execute(&request{kind: msgQuery, run: run}, message)
}

// onFunctionCall handles the fastpath, which libpq and JDBC use for large objects.
func (s *session) onFunctionCall(message wire.Message) error {
	var call pgproto3.FunctionCall
	if call.Decode(message.Body()) != nil {
		return errMalformed
	}
	values, err := newBoundValues(call.Arguments, call.ArgFormatCodes)
	if err != nil {
		return err
	}
	st := &s.current
	st.sql, st.unknown = fmt.Appendf(nil, "FASTPATH function_%d", call.Function), true
	s.subject = st
	var v *judge.Verdict
	err = s.wait(s.limits.StatementTime, func(ctx context.Context) error {
		err := s.regainTrust(ctx)
		if v = s.judge.Call(ctx, call.Function, values.params); s.trust != trusted {
			v = distrusted(ctx, string(st.sql), v)
		}
		return err
	})
	if err != nil {
		return err
	}
	if s.downgrades(v) {
		call.Arguments = values.replaced(v.ReadOnlyParams)
		if message, err = call.Encode(nil); err != nil {
			return err
		}
	}
	run, err := s.begin(st, v, values)
	if err != nil {
		return err
	}
	return s.execute(&request{kind: msgFunctionCall, run: run}, message)
}
