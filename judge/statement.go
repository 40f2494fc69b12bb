package judge

import "github.com/pgjudge/pgjudge/judge/internal/facts"

// Statement is SQL as a client sent it.
type Statement struct {
	// SQL is UTF-8, and may hold several statements.
	SQL string
	// ParamTypes are the type OIDs of a Parse message.
	ParamTypes []uint32
	// Bound says that Params holds the values of a Bind message.
	Bound  bool
	Params []Param

	// namedTypes are the argument types of a PREPARE. They are why a [Server]
	// must hand back the Statement of a [Preparation], and not one with the same SQL.
	namedTypes []facts.Type
}

// Param is a bound value, or an argument of a fastpath call.
type Param struct {
	// Value is nil for NULL.
	Value  []byte
	Binary bool
}
