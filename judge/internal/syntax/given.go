package syntax

import (
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"github.com/pgjudge/pgjudge/internal/base/sqltext"
	"github.com/pgjudge/pgjudge/judge/internal/facts"
)

// mayNeedGiven reports whether a text may call set_config or query_to_xml. It copies nothing, since the text may be huge.
func mayNeedGiven(sql string) bool {
	for part := range strings.SplitSeq(sql, "_") {
		if strings.EqualFold(part[:min(len(part), len("config"))], "config") || strings.EqualFold(part[:min(len(part), len("xml"))], "xml") {
			return true
		}
	}
	return false
}

// readTargets finds the first arguments whose values follow from the rest of a SELECT. Only its
// own targets count, which the server computes for no other rows than those that pass its conditions.
func (r *reader) readTargets(stmt *pg_query.SelectStmt) {
	if r.given == nil {
		return
	}
	for _, target := range stmt.GetTargetList() {
		sqltext.Walk(target, func(message proto.Message) bool {
			if call, _ := message.(*pg_query.FuncCall); len(call.GetArgs()) > 0 {
				if arg := r.firstArgument(call, stmt); arg.Kind != facts.Computed {
					r.given[call] = arg
				}
			}
			_, nested := message.(*pg_query.SubLink)
			return !nested
		})
	}
}

func (r *reader) firstArgument(call *pg_query.FuncCall, stmt *pg_query.SelectStmt) facts.Arg {
	switch name := nameRef(call.GetFuncname()).Name; {
	case strings.HasPrefix(name, "query_to_xml"):
		return r.listing(stmt).paste(call.GetArgs()[0])
	case name != "set_config" || len(stmt.GetFromClause()) != 1 || len(call.GetArgs()) < 2:
		return facts.Arg{}
	case stmt.GetFromClause()[0].GetRangeVar() != nil:
		return r.settingName(call, stmt)
	}
	return r.settingList(call, stmt.GetFromClause()[0])
}

// settingName recognises pg_dump's way to set what a server may not have:
//
//	SELECT set_config(name, ...) FROM pg_settings WHERE name = 'constant'
func (r *reader) settingName(call *pg_query.FuncCall, stmt *pg_query.SelectStmt) facts.Arg {
	from, where := stmt.GetFromClause()[0].GetRangeVar(), stmt.GetWhereClause().GetAExpr()
	_, hidden := r.cte(from)
	name := where.GetRexpr().GetAConst().GetSval()
	if hidden || from.GetRelname() != "pg_settings" || from.GetAlias() != nil || name == nil || len(stmt.GetGroupClause()) > 0 ||
		!r.isColumn(call.GetArgs()[0], "", "name") || !r.isColumn(where.GetLexpr(), "", "name") || !isOperator(where, "=") {
		return facts.Arg{}
	}
	return facts.Arg{Kind: facts.SettingName, Text: name.GetSval()}
}

// settingList recognises the settings of a request, as API servers send them:
//
//	SELECT set_config(pair ->> 0, pair ->> 1, ...) FROM json_array_elements($1::json) pair
//	SELECT set_config(key, value, ...) FROM json_each_text($1)
func (r *reader) settingList(call *pg_query.FuncCall, from *pg_query.Node) facts.Arg {
	source, alias := soleCall(from), from.GetRangeFunction().GetAlias()
	function := strings.TrimPrefix(nameRef(source.GetFuncname()).String(), "pg_catalog.")
	format, shape, _ := strings.Cut(function, "_")
	if format != "json" && format != "jsonb" || len(source.GetArgs()) != 1 || source.GetFuncVariadic() {
		return facts.Arg{}
	}
	list := source.GetArgs()[0]
	if cast := list.GetTypeCast(); isPlainCast(cast, format) {
		list = cast.GetArg()
	}
	row, columns := aliasOr(alias, function), names(alias.GetColnames())
	values := r.constants([]*pg_query.Node{list})
	for i, arg := range call.GetArgs()[:2] {
		var fits bool
		switch index := arg.GetAExpr().GetRexpr().GetAConst().GetIval(); shape {
		case "each_text":
			fits = r.isColumn(arg, row, slices.Concat(columns, []string{"key", "value"}[min(2, len(columns)):])[i])
		case "array_elements":
			pair := arg.GetAExpr().GetLexpr()
			fits = isOperator(arg.GetAExpr(), "->>") && index != nil && int(index.GetIval()) == i &&
				(r.isColumn(pair, row, append(columns, "value")[0]) || r.isColumn(pair, "", row))
		}
		if !fits || values == nil {
			return facts.Arg{}
		}
	}
	given := &facts.Given{Trusts: []string{function, "->>"}, Casts: []string{format}, List: values[0], Object: shape == "each_text"}
	return facts.Arg{Kind: facts.Listed, Given: given}
}

// isColumn reports whether a node names a column, alone or after its source's name.
func (r *reader) isColumn(node *pg_query.Node, source, column string) bool {
	fields := node.GetColumnRef().GetFields()
	name := nameRef(fields)
	return len(fields) <= 2 && name.Name == column && (name.Schema == "" || name.Schema == source && !r.isVariable(source)) && !r.isVariable(column)
}

func isOperator(expr *pg_query.A_Expr, name string) bool {
	return expr.GetKind() == pg_query.A_Expr_Kind_AEXPR_OP && nameRef(expr.GetName()) == facts.Ref{Name: name}
}

func isPlainCast(cast *pg_query.TypeCast, name string) bool {
	to := typeUse(cast.GetTypeName(), facts.Cast)
	return to.Name == name && (to.Schema == "" || to.Schema == "pg_catalog") && !to.Array && len(cast.GetTypeName().GetTypmods()) == 0
}

// paste recognises SQL that is constant but for the quoted name of a relation:
//
//	format('SELECT count(*) FROM %I.%I', schemaname, tablename)
//	'SELECT count(*) FROM ' || quote_ident(relname)
func (l *listing) paste(node *pg_query.Node) facts.Arg {
	var quoted []*pg_query.Node
	template, ok := l.template(node, &quoted)
	if !ok || len(quoted) == 0 || len(quoted) > 2 {
		return facts.Arg{}
	}
	gaps, roles := []string{facts.SchemaGap, facts.NameGap}[2-len(quoted):], []role{isSchema, isName}[2-len(quoted):]
	for i, node := range quoted {
		template = strings.Replace(template, gapName, gaps[i], 1)
		if l.role(node) == roles[i] {
			continue
		}
		// The conditions say nothing of this value.
		values := l.r.constants([]*pg_query.Node{node})
		if l.Listed = false; roles[i] == isName {
			l.Names = values
		} else {
			l.Schemas, l.Excluded = values, nil
		}
	}
	if !l.r.namesRelation(template, gaps) {
		return facts.Arg{}
	}
	l.Template = template
	return facts.Arg{Kind: facts.Pasted, Given: &l.Given}
}

// template returns the text with a gap for each name that is quoted into it.
func (l *listing) template(node *pg_query.Node, quoted *[]*pg_query.Node) (text string, ok bool) {
	if constant := node.GetAConst().GetSval(); constant != nil {
		return constant.GetSval(), !strings.Contains(constant.GetSval(), gapName)
	}
	if expr := node.GetAExpr(); isOperator(expr, "||") {
		l.Trusts = appendNew(l.Trusts, "||")
		left, leftOK := l.template(expr.GetLexpr(), quoted)
		right, rightOK := l.template(expr.GetRexpr(), quoted)
		return left + right, leftOK && rightOK
	}
	function, args := strings.TrimPrefix(nameRef(node.GetFuncCall().GetFuncname()).String(), "pg_catalog."), node.GetFuncCall().GetArgs()
	l.Trusts = appendNew(l.Trusts, function)
	if function == "quote_ident" && len(args) == 1 {
		*quoted = append(*quoted, args[0])
		return gapName, true
	}
	if function != "format" || len(args) == 0 || args[0].GetAConst().GetSval() == nil || node.GetFuncCall().GetFuncVariadic() {
		return "", false
	}
	for _, part := range splitFormat(args[0].GetAConst().GetSval().GetSval()) {
		switch {
		case part.kind == 0 && !strings.Contains(part.text, gapName) && (part.text == "%" || !strings.Contains(part.text, "%")):
			text += part.text
		case part.kind == 'I' && part.position > 0 && part.position < len(args):
			text, *quoted = text+gapName, append(*quoted, args[part.position])
		default:
			return "", false
		}
	}
	return text, true
}

// namesRelation reports whether the gaps stand for one relation's name, and for nothing else.
func (r *reader) namesRelation(template string, gaps []string) (found bool) {
	for _, gap := range []string{facts.SchemaGap, facts.NameGap} {
		// A name that needs quotes would run on into a quote that follows it.
		if count := strings.Count(strings.ToLower(template), gap); count > 1 || count == 1 != slices.Contains(gaps, gap) || strings.Contains(template, gap+`"`) {
			return false
		}
	}
	tree, err := sqltext.Parse(r.ctx, template)
	if err != nil {
		return false
	}
	sqltext.Walk(tree, func(message proto.Message) bool {
		if relation, _ := message.(*pg_query.RangeVar); relation.GetRelname() == facts.NameGap {
			found = len(gaps) == 1 || relation.GetSchemaname() == facts.SchemaGap
		}
		return true
	})
	return found
}
