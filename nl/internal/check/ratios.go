package check

import (
	"cmp"
	"context"
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"github.com/pgjudge/pgjudge/internal/sqltext"
	"github.com/pgjudge/pgjudge/nl/internal/schema"
)

// WithExactRatios returns the query with each quotient of two counts made
// numeric. PostgreSQL would drop the fraction, so that a share comes out as 0
// with no error. Other division of integers, as in year / 10, is meant.
func (q *Query) WithExactRatios(ctx context.Context, s *schema.Schema) *Query {
	return cmp.Or(q.rewrite(ctx, func(fresh *Query) (changed bool) {
		t := tallies{query: fresh, schema: s, named: map[string]bool{}}
		sqltext.Walk(fresh.Select, func(message proto.Message) bool {
			if target, ok := message.(*pg_query.ResTarget); ok && target.Name != "" {
				all, seen := t.named[target.Name]
				t.named[target.Name] = (all || !seen) && t.is(target.Val)
			}
			return true
		})
		sqltext.Walk(fresh.Select, func(message proto.Message) bool {
			if e, ok := message.(*pg_query.A_Expr); ok && operator(e) == "/" && t.is(e.Lexpr) && t.is(e.Rexpr) {
				numeric := &pg_query.TypeName{Names: []*pg_query.Node{pg_query.MakeStrNode("pg_catalog"), pg_query.MakeStrNode("numeric")}, Typemod: -1}
				e.Lexpr, changed = &pg_query.Node{Node: &pg_query.Node_TypeCast{TypeCast: &pg_query.TypeCast{Arg: e.Lexpr, TypeName: numeric}}}, true
			}
			return true
		})
		return changed
	}), q)
}

func operator(e *pg_query.A_Expr) string {
	if e == nil {
		return ""
	}
	return last(Names(e.Name))
}

// tallies knows the expressions that count or add up whole numbers.
type tallies struct {
	query  *Query
	schema *schema.Schema
	named  map[string]bool // the labels that stand for one
}

func (t tallies) is(node *pg_query.Node) bool {
	switch call, e, targets := node.GetFuncCall(), node.GetAExpr(), node.GetSubLink().GetSubselect().GetSelectStmt().GetTargetList(); {
	case call != nil:
		name := last(Names(call.Funcname))
		return name == "count" || name == "sum" && len(call.Args) == 1 && t.whole(call.Args[0])
	case e.GetKind() == pg_query.A_Expr_Kind_AEXPR_NULLIF:
		return t.is(e.Lexpr)
	case slices.Contains([]string{"+", "-", "*"}, operator(e)):
		left, right := t.is(e.Lexpr), t.is(e.Rexpr)
		return left && (right || isInteger(e.Rexpr)) || right && isInteger(e.Lexpr)
	case len(targets) == 1:
		return t.is(targets[0].GetResTarget().GetVal())
	case node.GetColumnRef() != nil:
		return t.named[last(Names(node.GetColumnRef().Fields))]
	}
	return false
}

func isInteger(node *pg_query.Node) bool { return node.GetAConst().GetIval() != nil }

// whole reports whether each row's value is a whole number.
func (t tallies) whole(node *pg_query.Node) bool {
	if choice := node.GetCaseExpr(); choice != nil {
		return (choice.Defresult == nil || t.whole(choice.Defresult)) &&
			!slices.ContainsFunc(choice.Args, func(when *pg_query.Node) bool { return !t.whole(when.GetCaseWhen().GetResult()) })
	}
	if node.GetColumnRef() == nil {
		return isInteger(node)
	}
	whole := false
	for _, r := range t.query.relations {
		if _, column := t.schema.Column(nameOf(r) + "." + last(Names(node.GetColumnRef().Fields))); column != nil {
			if whole = column.Type == "integer" || column.Type == "smallint"; !whole {
				break
			}
		}
	}
	return whole
}
