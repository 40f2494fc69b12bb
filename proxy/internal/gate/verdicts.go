package gate

import (
	"context"
	"errors"
	"slices"

	"github.com/pgjudge/pgjudge/internal/base/refusal"
	"github.com/pgjudge/pgjudge/internal/base/sidequery"
	"github.com/pgjudge/pgjudge/internal/base/sqltext"
	"github.com/pgjudge/pgjudge/judge"
	"github.com/pgjudge/pgjudge/proxy/internal/backend"
	"github.com/pgjudge/pgjudge/proxy/internal/script"
	"github.com/pgjudge/pgjudge/wire"
)

// trust says whether the judge's picture of the catalog holds for this
// connection. The judge reads it on connections of its own, which do not see uncommitted DDL.
type trust uint8

const (
	trusted          trust = iota
	afterDDL               // until the transaction ends, everything that can run code is held
	afterUnknownCode       // the same, and statements may have been prepared unseen
)

// temporaries says what is known of the client's temporary objects, which only its own connection sees.
type temporaries uint8

const (
	noTemporaries temporaries = iota
	temporariesSeen
	temporariesChanged
)

// verdicts is the judge, as far as it can be believed on this connection.
type verdicts struct {
	conn     *judge.Conn
	server   *backend.Conn
	outlines bool // statements need their Outline
	writable bool // only their transaction keeps reads from writing

	trust       trust
	newCode     bool // what ended the trust may also have changed which code a read runs
	temporaries temporaries
}

const firstUserOID = 16384

var (
	unknownText = &judge.Verdict{Kind: judge.Unproven, Code: refusal.Write, Reason: "pgjudge did not see the text of this prepared statement"}

	needlessParameter = &judge.Verdict{Kind: judge.Forbidden, Code: refusal.Policy, Reason: "it cannot use a parameter, " +
		"and one of that type could run code where nothing keeps it read-only"}

	legacyString = &judge.Verdict{Kind: judge.Forbidden, Code: refusal.Policy, Reason: "standard_conforming_strings is off here, " +
		"which changes what a backslash in one of its strings means. Write that string as E'...', or SET standard_conforming_strings = on"}
)

// judge gives st its verdict. A cache hit does not wait.
func (v *verdicts) judge(st *backend.Statement) error {
	if st.Verdict != nil {
		return nil
	}
	if v.outlines && !st.Unknown {
		st.Outline = script.Scan(st.SQL)
		st.Outline.Several = st.Outline.Several && st.Source() == nil // the server has taken it for one
	}
	if misread, err := v.misread(st); misread || err != nil {
		st.Verdict = legacyString
		return err
	}
	if v.writable && !st.Outline.Role.RunsCode() && slices.ContainsFunc(st.ParamTypes, func(oid uint32) bool { return oid >= firstUserOID }) {
		st.Verdict = needlessParameter
		return nil
	}
	if st.Unknown && st.Kind != wire.FunctionCall {
		st.Verdict = unknownText
		return nil
	}
	if v.trust == trusted && v.temporaries != temporariesChanged && st.Prepared == nil && !st.Unknown {
		if st.Verdict = v.conn.Cached(st.SQL, st.ParamTypes); st.Verdict != nil && !st.Verdict.Commits && (!st.Verdict.AtBind || !runs(st)) {
			return nil
		}
	}
	return v.judgeSlowly(st)
}

// runs reports whether st is an execution, whose values are known.
func runs(st *backend.Statement) bool { return st.Kind != wire.Parse && st.Kind != wire.Describe }

// setsUp reports whether st is a string with a SET TRANSACTION, which must come before any snapshot. Each part is judged again in its turn.
func setsUp(st *backend.Statement) bool {
	return st.Outline.InParts() && !st.Outline.Role.RunsCode() && !st.Outline.Role.Controls() && script.Says(st.SQL, "set", "transaction")
}

// misread reports whether the server would read a text differently from the judge.
func (v *verdicts) misread(st *backend.Statement) (bool, error) {
	// A reload of the server's config counts from the next message, and is reported only after it.
	if st.Source() == nil && sqltext.HasTwoReadings(st.SQL) && v.server.ShowsLegacyStrings() {
		return true, nil
	}
	if !v.server.EverLegacyStrings() {
		return false, nil
	}
	if v.conn.SeeLegacyStrings(); !sqltext.DependsOnConformingStrings(st.SQL) {
		return false, nil
	}
	return v.server.LegacyStrings()
}

func (v *verdicts) judgeSlowly(st *backend.Statement) error {
	return v.server.Wait.Briefly(func(ctx context.Context) error {
		runsCode := st.Outline.Role.RunsCode() || st.Outline.Several
		if err := v.catchUp(ctx, runsCode && !setsUp(st)); err != nil {
			return err
		}
		if st.Kind == wire.FunctionCall {
			st.Verdict = v.doubt(v.conn.Call(ctx, st.Function, st.Values), "")
			return nil
		}
		statement := st.Judged()
		if st.Verdict = v.conn.Judge(ctx, statement); st.Verdict.AtBind && runs(st) {
			if err := st.DecodeValues(); err != nil {
				return err
			}
			statement.Bound, statement.Params = true, st.Values
			st.Verdict = v.conn.Judge(ctx, statement)
		}
		if runsCode || !st.Verdict.Passes() {
			st.Verdict = v.doubt(st.Verdict, statement.SQL)
		}
		return nil
	})
}

// doubt returns the verdict that stands, given what the judge cannot see.
func (v *verdicts) doubt(verdict *judge.Verdict, sql string) *judge.Verdict {
	if v.writable && verdict.Passes() && verdict.Replaceable && verdict.Commits {
		doubted := *verdict
		doubted.Kind, doubted.Code, doubted.Reason = judge.Unproven, refusal.Write, "its code commits by itself, so no transaction can keep it read-only"
		verdict = &doubted
	}
	if v.trust == trusted || verdict.Kind == judge.Forbidden || verdict.Kind == judge.Invalid {
		return verdict
	}
	doubted := *verdict
	// Parsing runs code only to read a quoted constant as some type.
	doubted.AtParse = verdict.AtParse || slices.ContainsFunc(slices.Collect(sqltext.Tokens(sql)), func(t sqltext.Token) bool { return t.Kind == sqltext.String })
	if verdict.Kind != judge.Write {
		doubted.Kind, doubted.Layer, doubted.Code, doubted.Vouched = judge.Unproven, judge.LayerCatalog, refusal.Write, false
		doubted.Reason = "an approved statement may have changed the catalog, which pgjudge cannot see until the transaction ends"
	}
	return &doubted
}

// reach returns what a write reaches, by a catalog that is read now.
func (v *verdicts) reach(ctx context.Context, statement judge.Statement) (judge.Reach, error) {
	reach := v.conn.Reach(ctx, statement)
	if reach.Err != nil {
		const reason = "what it would write cannot be found out"
		return reach, &refusal.Error{Code: refusal.Write, Reason: reason, Message: "pgjudge refused a write: " + reason + " (" + reach.Err.Error() + "). Send it again."}
	}
	if v.trust != trusted {
		reach.Coverage, reach.Redefines = min(reach.Coverage, judge.Unseen), true
		reach.Revocable, reach.Temporary, reach.Instead = false, false, ""
	}
	return reach, nil
}

// wrote takes in a write that has run. inert says that it cannot have changed which code a read runs.
func (v *verdicts) wrote(reach judge.Reach, inert bool) {
	v.newCode = v.newCode || reach.Redefines && !inert
	switch {
	case reach.Coverage != judge.Complete:
		v.trust = afterUnknownCode
	case reach.Redefines:
		v.trust = max(v.trust, afterDDL)
	}
	if reach.Redefines || reach.Temporary {
		v.temporaries = temporariesChanged
	}
}

// stirred notes something that may have dropped temporary objects, or brought them back.
func (v *verdicts) stirred() {
	if v.temporaries == temporariesSeen {
		v.temporaries = temporariesChanged
	}
}

// transactionEnded is called before the client can tell anyone that it has committed.
func (v *verdicts) transactionEnded() {
	if v.stirred(); v.trust != trusted {
		v.conn.Refresh()
	}
}

// catchUp brings the judge up to date with what writes have done. Looking for
// temporary objects takes a snapshot, so it waits for a statement that takes one too.
func (v *verdicts) catchUp(ctx context.Context, runsCode bool) error {
	if v.trust == trusted && v.temporaries != temporariesChanged {
		return nil
	}
	between, err := v.server.BetweenTransactions()
	if err != nil {
		return err
	}
	if between && v.trust == afterUnknownCode {
		result, err := v.server.Side.Read(ctx, sidequery.Query{SQL: "SELECT name FROM pg_catalog.pg_prepared_statements WHERE from_sql", Infallible: true})
		if err != nil {
			return backend.AsRefusal(err)
		}
		for _, row := range result.Rows {
			v.server.Disown(*row[0])
		}
	}
	if between {
		v.trust, v.newCode = trusted, false
	}
	// After a failure the judge doubts every name that one could hide, and the next statement tries again.
	if v.temporaries == temporariesChanged && (runsCode || between) && v.conn.SeeTemporary(ctx, &v.server.Side) == nil {
		if v.temporaries = temporariesSeen; between && !v.conn.HasTemporary() {
			v.temporaries = noTemporaries
		}
	}
	return nil
}

// session is what the judge may ask the client's connection.
type session struct{ server *backend.Conn }

func (s session) Show(ctx context.Context, setting string) (string, error) {
	return s.server.Side.Show(ctx, setting)
}

func (s session) Prepared(_ context.Context, name string) (*judge.Statement, error) {
	st, err := s.server.Find([]byte(name))
	switch {
	case st == nil:
		return nil, err
	case st.Unknown:
		return nil, errors.New(unknownText.Reason)
	}
	return new(st.Judged()), nil
}

// unwelcomed answers a query of one row, while the connection is still the login's.
type unwelcomed struct{ server *wire.Backend }

func (u unwelcomed) Read(ctx context.Context, query sidequery.Query) (*sidequery.Result, error) {
	row, err := u.server.Query(ctx, query.SQL)
	cells := make([]*string, len(row))
	for i := range row {
		cells[i] = &row[i]
	}
	return &sidequery.Result{Rows: [][]*string{cells}}, err
}
