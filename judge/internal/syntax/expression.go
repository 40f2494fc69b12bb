package syntax

import (
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"github.com/pgjudge/pgjudge/judge/internal/facts"
)

// expression notes the functions, operators and types that a node uses, also
// the operators that the server looks up by a name that the text leaves out.
func (r *reader) expression(message proto.Message) {
	switch m := message.(type) {
	case *pg_query.FuncCall:
		r.call(m)
	case *pg_query.A_Expr:
		r.operation(m)
	case *pg_query.SubLink:
		r.subLink(m)
	case *pg_query.SortBy:
		if len(m.GetUseOp()) > 0 {
			r.operator(facts.Operator{Ref: nameRef(m.GetUseOp())})
		}
	case *pg_query.CaseExpr:
		if m.GetArg() != nil {
			r.implies(m.GetArg(), "=")
		}
	case *pg_query.JoinExpr:
		if m.GetIsNatural() || len(m.GetUsingClause()) > 0 {
			r.operator(facts.Operator{Ref: facts.Ref{Name: "="}, LeftTyped: true, RightTyped: true})
		}
	case *pg_query.CTECycleClause:
		r.implies(nil, "=", "<>")
	case *pg_query.RangeTableSample:
		r.facts.Calls = append(r.facts.Calls, facts.Call{Ref: nameRef(m.GetMethod()), Args: make([]facts.Arg, 1)})
	case *pg_query.TypeCast:
		r.cast(m)
	case *pg_query.TypeName:
		r.facts.Types = appendNew(r.facts.Types, typeUse(m, facts.Cast))
	case *pg_query.A_Indirection:
		for _, step := range m.GetIndirection() {
			if name := step.GetString_(); name != nil {
				r.facts.Fields = appendNew(r.facts.Fields, facts.Field{Name: name.GetSval(), Scalar: true})
			}
		}
	case *pg_query.A_ArrayExpr:
		r.facts.Traits |= facts.Wraps
	case *pg_query.RowExpr:
		r.facts.Traits |= facts.Makes
	case *pg_query.ParamRef:
		r.parameter(m)
	default:
		for _, name := range keywordCalls[message.ProtoReflect().Descriptor().Name()] {
			r.facts.Calls = append(r.facts.Calls, facts.Call{Ref: facts.Ref{Name: name}, Keyword: true, Named: true})
		}
	}
}

func (r *reader) parameter(param *pg_query.ParamRef) {
	r.facts.Traits |= facts.Makes
	if r.paramUses == nil {
		r.paramUses = map[uint32]int{}
	}
	r.paramUses[uint32(param.GetNumber())]++
}

func (r *reader) operation(expr *pg_query.A_Expr) {
	switch expr.GetKind() {
	case pg_query.A_Expr_Kind_AEXPR_BETWEEN, pg_query.A_Expr_Kind_AEXPR_BETWEEN_SYM:
		r.implies(expr.GetLexpr(), ">=", "<=")
	case pg_query.A_Expr_Kind_AEXPR_NOT_BETWEEN, pg_query.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM:
		r.implies(expr.GetLexpr(), "<", ">")
	default:
		r.operator(facts.Operator{
			Ref: nameRef(expr.GetName()), Prefix: expr.GetLexpr() == nil,
			LeftTyped: isTyped(expr.GetLexpr()), RightTyped: isTyped(expr.GetRexpr()),
		})
	}
}

func (r *reader) subLink(link *pg_query.SubLink) {
	switch {
	case len(link.GetOperName()) > 0:
		r.operator(facts.Operator{Ref: nameRef(link.GetOperName()), RightTyped: true})
	case link.GetTestexpr() != nil:
		r.operator(facts.Operator{Ref: facts.Ref{Name: "="}, RightTyped: true})
	case link.GetSubLinkType() == pg_query.SubLinkType_ARRAY_SUBLINK:
		r.facts.Traits |= facts.Wraps
	}
}

func (r *reader) operator(operator facts.Operator) {
	r.facts.Operators = appendNew(r.facts.Operators, operator)
}

func (r *reader) implies(left *pg_query.Node, operators ...string) {
	for _, name := range operators {
		r.operator(facts.Operator{Ref: facts.Ref{Name: name}, LeftTyped: isTyped(left)})
	}
}

// cast takes the type off a string or a NULL, which goes to the type's input
// function and never to a cast, and off a ROW.
func (r *reader) cast(cast *pg_query.TypeCast) {
	if cast.GetArg().GetRowExpr() != nil && len(cast.GetTypeName().GetTypmods()) == 0 {
		use := typeUse(cast.GetTypeName(), facts.Cast)
		use.FromRow = true
		r.facts.Types, cast.TypeName = appendNew(r.facts.Types, use), nil
	}
	constant := cast.GetArg().GetAConst()
	if (constant.GetSval() != nil || constant.GetIsnull()) && len(cast.GetTypeName().GetTypmods()) == 0 {
		use := typeUse(cast.GetTypeName(), facts.Make)
		r.facts.Types, cast.TypeName = appendNew(r.facts.Types, use), nil
		if !isPseudoType(use.Name) { // nor can it take another type
			cast.Arg = nil
		}
	}
}

func typeUse(name *pg_query.TypeName, use facts.TypeUse) facts.Type {
	ref := nameRef(name.GetNames())
	return facts.Type{Ref: ref, Use: use, Array: len(name.GetArrayBounds()) > 0, Optional: isSerial(ref)}
}

// isSerial reports whether a column's type is one that only CREATE TABLE knows.
func isSerial(ref facts.Ref) bool {
	return slices.Contains([]string{"serial", "serial2", "serial4", "serial8", "smallserial", "bigserial"}, ref.Name)
}
