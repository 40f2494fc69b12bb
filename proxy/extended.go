package proxy

import (
	"cmp"
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgjudge/pgjudge/judge"
	"github.com/pgjudge/pgjudge/wire"
)

// onParse refuses what it can at once, since parsing can already run code.
func (s *session) onParse(message wire.Message) error {
	name, rest, err := s.cutName(message.Body())
	if err != nil {
		return err
	}
	text, types, ok := wire.CutString(rest)
	if !ok || len(types) < 2 || len(types) != 2+4*int(binary.BigEndian.Uint16(types)) {
		return errMalformed
	}
	if len(name) > 0 {
		// A portal that holds SQL's EXECUTE looks its statement up only when it runs.
		if err := cmp.Or(s.checkRoom(len(text)), s.closeFragile(nil)); err != nil {
			return err
		}
	}
	st := s.ledger.newStatement()
	st.name, st.sql = string(name), append(st.sql, text...)
	for oids := types[2:]; len(oids) > 0; oids = oids[4:] {
		st.paramTypes = append(st.paramTypes, binary.BigEndian.Uint32(oids))
	}
	v, err := s.receive(st)
	if err != nil {
		return err
	}
	if st.rewritten {
		if text, err = s.encode(st.sql); err != nil {
			return err
		}
		if message, err = (&pgproto3.Parse{Name: st.name, Query: string(text), ParameterOIDs: st.paramTypes}).Encode(nil); err != nil {
			return err
		}
	}
	if err := s.clearParsing(st, v); err != nil {
		return err
	}
	return s.send(&request{kind: msgParse, target: statementTarget, name: st.name, statement: st}, message)
}

// clearParsing lets the server analyse a statement. One that needs approval
// normally waits at Bind, where its values are known.
func (s *session) clearParsing(st *statement, v *judge.Verdict) error {
	fate, err := s.decide(st, v)
	if err == nil && fate == hold && v.AtParse {
		return s.holdParse(st, v)
	}
	return err
}

// onBind judges the statement again: the catalog, the search path or the role
// may have changed since its Parse.
func (s *session) onBind(message wire.Message) error {
	portal, rest, err := s.cutName(message.Body())
	if err != nil {
		return err
	}
	name, _, err := s.cutName(rest)
	if err != nil {
		return err
	}
	st, err := s.prepared(name)
	if err == nil && st.executesAnswer() {
		st, err = s.executeAnswer(st)
	}
	if err != nil {
		return err
	}
	v, err := s.verdict(st)
	if err != nil {
		return err
	}
	var values boundValues
	if v.AtBind || !v.Passes() || st.answer != nil || s.auditsValues {
		if message, values, v, err = s.inspectBind(message, st, v); err != nil {
			return err
		}
	}
	run, err := s.begin(st, v, values)
	if err == nil && run != nil && len(portal) > 0 {
		err = s.checkRoom(0)
	}
	if err != nil {
		return err
	}
	s.noteFragile(portal, v, run)
	return s.sendBind(st, &request{kind: msgBind, target: portalTarget, name: string(portal), run: run}, message)
}

// sendBind also asks for the portal's columns, if the console is to show its rows.
func (s *session) sendBind(st *statement, r *request, bind wire.Message) (err error) {
	if st.oneOff {
		err = s.bindOwn(st, r, bind)
	} else {
		err = s.send(r, bind)
	}
	if err != nil || r.run == nil || r.run.kept == nil {
		return err
	}
	return ownQueries{s}.sendAll(&r.run.kept.capture, &pgproto3.Describe{ObjectType: 'P', Name: r.name})
}

// inspectBind decodes a Bind whose values matter, and returns the message to
// send with the verdict on it.
func (s *session) inspectBind(message wire.Message, st *statement, v *judge.Verdict) (wire.Message, boundValues, *judge.Verdict, error) {
	var bind pgproto3.Bind
	if bind.Decode(message.Body()) != nil {
		return nil, boundValues{}, nil, errMalformed
	}
	if st.answer != nil {
		bind.PreparedStatement = st.name // see executeAnswer
	}
	var err error
	if st.answer != nil && st.answer.Bind != nil {
		if bind.Parameters, err = s.answerBound(st, bind.Parameters); err != nil {
			return nil, boundValues{}, nil, err
		}
	}
	values, err := newBoundValues(bind.Parameters, bind.ParameterFormatCodes)
	values.ofStatement = true
	if err == nil && v.AtBind {
		v, err = s.judgeSlowly(st.boundTo(values))
	}
	if err != nil {
		return nil, boundValues{}, nil, err
	}
	if s.downgrades(v) {
		bind.Parameters = values.replaced(v.ReadOnlyParams)
	}
	message, err = bind.Encode(nil)
	return message, values, v, err
}

// onDescribe judges a statement again, since the server parses it anew if the
// catalog has changed. A portal's columns are already known.
func (s *session) onDescribe(message wire.Message) error {
	if body := message.Body(); len(body) > 0 && body[0] == 'S' {
		name, _, err := s.cutName(body[1:])
		if err != nil {
			return err
		}
		st, err := s.prepared(name)
		if err != nil {
			return err
		}
		v, err := s.verdict(st)
		if err == nil && v.AtParse && !s.approvedParse.covers(st) {
			err = s.clearParsing(st, v)
		}
		if err != nil {
			return err
		}
	}
	return s.send(&request{kind: msgDescribe}, message)
}

func (s *session) onExecute(message wire.Message) error {
	portal, rest, err := s.cutName(message.Body())
	if err != nil {
		return err
	}
	if len(rest) != 4 {
		return errMalformed
	}
	run, sure, justBound := s.ledger.findPortal(portal)
	if !sure {
		if err := s.settle(); err != nil {
			return err
		}
		run, _, _ = s.ledger.findPortal(portal)
	}
	if !justBound {
		if err := s.closeFragile(func(name string, _ fragility) bool { return name == string(portal) }); err != nil {
			return err
		}
	}
	switch {
	case run == nil && s.limitsResults(): // a cursor that SQL declared
		run = &execution{limited: true}
	case run != nil && run.maxRows != nil:
		clear(rest) // fetch every row: only then does the tag count all that were touched
		delete(s.fragile, string(portal))
	}
	return s.execute(&request{kind: msgExecute, run: run}, message)
}

func (s *session) onClose(message wire.Message) error {
	body := message.Body()
	if len(body) == 0 {
		return errMalformed
	}
	name, _, err := s.cutName(body[1:])
	if err != nil {
		return err
	}
	r := request{kind: msgClose, name: string(name)}
	switch body[0] {
	case 'S':
		r.target = statementTarget
	case 'P':
		r.target = portalTarget
		delete(s.fragile, r.name)
	}
	return s.send(&r, message)
}
