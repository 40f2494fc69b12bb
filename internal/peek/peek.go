// Package peek describes the reads that pgjudge makes for itself on a client's
// own connection: schema look-ups and probes for a question, and the preview
// of a held write. They run with the client's role, search path and
// transaction, so they see what the client would see and nothing more.
package peek

import (
	"context"
	"errors"
	"time"
)

// Reader runs statements that the judge proves to be reads, and leaves the
// connection's transaction, portals and prepared statements as they were.
//
// An error is a *Refusal, a *pgconn.PgError from the server, ErrMidPipeline,
// or the end of ctx or of the connection.
type Reader interface {
	Read(ctx context.Context, query Query) (*Result, error)
}

// Query is one statement. EXPLAIN of a write counts as a read.
type Query struct {
	SQL    string
	Params []Param

	// Infallible promises that the statement cannot raise an error, as a plain
	// look-up in pg_catalog cannot. Only such a statement may run in the middle
	// of a client's pipeline, where no savepoint could contain a failure. It
	// also runs with no savepoint or time-out elsewhere, in one round trip.
	Infallible bool

	// Timeout bounds the run time. Zero means DefaultTimeout.
	Timeout time.Duration

	// MaxRows bounds the result. Zero means no bound.
	MaxRows int
}

// DefaultTimeout is the run time allowed to a Query that names none.
const DefaultTimeout = 5 * time.Second

// Param is a bound value, as in a Bind message. Text is UTF-8.
type Param struct {
	Value  []byte // nil is NULL
	Type   uint32 // zero lets the server infer it
	Binary bool
}

// Text returns parameters in text format, of types that the server infers.
func Text(values ...string) []Param {
	params := make([]Param, len(values))
	for i, value := range values {
		params[i].Value = append([]byte{}, value...)
	}
	return params
}

// Result holds rows in text format, as UTF-8. A nil cell is NULL.
type Result struct {
	Columns []Column
	Rows    [][]*string
}

// Column is a result column's name and the OID of its type.
type Column struct {
	Name string
	Type uint32
}

// ErrMidPipeline reports that a statement which might fail was not run,
// because its failure would abort the client's pipeline. The judge has passed
// the statement.
var ErrMidPipeline = errors.New("nothing that may fail can run in the middle of the client's pipeline")

// Refusal reports that the judge did not pass a statement, so it was not run.
type Refusal struct {
	Code   string // SQLSTATE: 25006 for a write or unproven code, 42601 for bad syntax, 42501 for policy
	Reason string
}

func (r *Refusal) Error() string { return r.Reason }
