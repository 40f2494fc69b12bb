package syntax

import (
	"context"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgjudge/pgjudge/judge/internal/facts"
)

// reader collects the facts of one statement.
type reader struct {
	ctx   context.Context // a reader lives for one call, and a DO block makes it parse again
	facts *facts.Facts
	// body is nil for a client's own statement.
	body *body

	sql        string
	start, end int
	// first means the first statement of a client's string.
	first bool

	ctes      []source
	rows      rowNames
	procedure *pg_query.FuncCall
	// zips are the calls in FROM of unnest(a, b), which the server reads as one of pg_catalog.unnest for each array.
	zips []*pg_query.FuncCall
	// given holds what is known of a call's first argument from the query around it. It is nil where no call needs that.
	given     map[*pg_query.FuncCall]facts.Arg
	prepared  *Prepared
	paramUses map[uint32]int
}

func (r *reader) read(sql string, raw *pg_query.RawStmt) {
	r.sql, r.start, r.end = sql, int(raw.GetStmtLocation()), len(sql)
	if raw.GetStmtLen() > 0 {
		r.end = r.start + int(raw.GetStmtLen())
	}
	if mayNeedGiven(sql[r.start:r.end]) {
		r.given = map[*pg_query.FuncCall]facts.Arg{}
	}
	r.statement(raw.GetStmt())
	r.resolveFields()
}

// writes records a write, unless the statement is only planned.
func (r *reader) writes(phrase string) {
	if !r.planned() {
		r.facts.Does(facts.Write, phrase)
	}
}

// planned is never true in a body, whose statements share one set of traits.
func (r *reader) planned() bool { return r.facts.Traits&facts.Planned != 0 }
