package reach

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pgjudge/pgjudge/internal/sqltext"
	"github.com/pgjudge/pgjudge/judge/internal/builtin"
	"github.com/pgjudge/pgjudge/judge/internal/catalog"
	"github.com/pgjudge/pgjudge/judge/internal/facts"
	"github.com/pgjudge/pgjudge/judge/internal/syntax"
)

var levels = map[builtin.Class]facts.Level{
	builtin.Unknown: facts.Unproven, builtin.Read: facts.Read, builtin.Session: facts.Session,
	builtin.Write: facts.Write, builtin.Forbidden: facts.Forbidden,
}

// LevelOf returns the level of a built-in rule.
func LevelOf(rule builtin.Rule) facts.Level { return levels[rule.Class] }

// known applies the rule of a function that needs no analysis.
func (w *walk) known(known builtin.Function, f *catalog.Function, call *facts.Call, at *step, s scope) {
	switch {
	case known.SetsSetting:
		w.setConfig(known, f, call, at, s)
	case len(known.Deciding) > 0:
		w.decide(known, f, call, at, s)
	case known.Class != builtin.Read:
		phrase := known.Reason
		if at != nil && catalog.BuiltIn(f.OID) && known.Class == builtin.Write && known.Rule != declaredWrite {
			phrase = "" // at the end of a chain, the name says it
		}
		w.found(levels[known.Class], at.calls(f), phrase)
		if f.Name == "cursor_to_xml" { // as FETCH
			w.moves(scope{inside: true})
		}
		if known.Class >= builtin.Write {
			w.functionEffect(f, call, at, s)
		}
	}
}

// decide judges a function by its arguments, and follows the SQL that they make it run.
func (w *walk) decide(known builtin.Function, f *catalog.Function, call *facts.Call, at *step, s scope) {
	var texts []string
	for _, position := range known.Deciding {
		switch value := w.argument(f, call, position, s); value.Kind {
		case facts.Parameter, facts.Null: // not bound yet, or else the function is strict and does nothing
			return
		case facts.Constant:
			texts = append(texts, value.Text)
		default:
		}
	}
	rule, statements := known.Decide(texts)
	at = at.calls(f)
	w.found(levels[rule.Class], at, rule.Reason)
	w.out.Incomplete = w.out.Incomplete || rule.Class != builtin.Read
	for _, sql := range statements {
		if !w.first("text "+sql, 0, s.body()) {
			continue
		}
		w.later(func() {
			if code, err := syntax.SQLBody(w.ctx, sql, nil); !w.fail(err) {
				at := at.to("runs", "a query", nil)
				w.follow(code, at, s.body())
				w.out.Doubt = w.out.Doubt || code.Level == facts.Unproven
			}
		})
	}
}

// argument returns a Constant, a Null, a Parameter that awaits its value, or else a Computed.
func (w *walk) argument(f *catalog.Function, call *facts.Call, position int, s scope) facts.Arg {
	if call == nil || position >= len(call.Args) {
		return facts.Arg{}
	}
	w.out.Literal = w.out.Literal || !s.inside
	arg := call.Args[position]
	if arg.Name != "" {
		// Only the first argument of a built-in function is looked for by name.
		i := slices.IndexFunc(call.Args, func(a facts.Arg) bool { return a.Name == "query" || a.Name == "tbl" })
		if i < 0 || position != 0 || !catalog.BuiltIn(f.OID) {
			return facts.Arg{}
		}
		arg = call.Args[i]
	}
	switch arg.Kind {
	case facts.SettingName:
		if arg.Kind = facts.Computed; w.settingsViewIsReal() {
			arg.Kind = facts.Constant
		}
	case facts.RelationOID:
		relation := w.Catalog.Relations.OID(arg.Number)
		if relation == nil {
			return facts.Arg{}
		}
		return facts.Arg{Kind: facts.Constant, Text: sqltext.QuoteIdent(relation.Schema.Name) + "." + sqltext.QuoteIdent(relation.Name)}
	case facts.Parameter:
		wanted := uint32(pgtype.TextOID)
		if position < len(f.Inputs) {
			wanted = f.Inputs[position]
		}
		return w.parameter(arg, wanted, s)
	default:
	}
	return arg
}

// settingsViewIsReal reports whether pg_settings and = can only be the server's own.
func (w *walk) settingsViewIsReal() bool {
	return w.Catalog == nil || len(w.Catalog.Relations.Name("pg_settings")) == 1 &&
		!slices.ContainsFunc(w.Catalog.Operators.Name("="), func(o *catalog.Operator) bool {
			return !catalog.BuiltIn(o.OID) && o.Left == pgtype.NameOID
		})
}

// longestName is where a parameter of type name is cut off.
const longestName = 63

// parameter returns the value of a $n, if the function will certainly see that very value.
func (w *walk) parameter(arg facts.Arg, wanted uint32, s scope) facts.Arg {
	run := s.executing
	switch {
	case run == nil:
		return w.bound(arg, wanted)
	case run.call == nil:
		return arg
	case int(arg.Number) > len(run.call.Args) || arg.Cast:
		return facts.Arg{}
	}
	if given := run.call.Args[arg.Number-1]; given.Kind != facts.Parameter && len(given.Text) <= longestName {
		return given
	}
	return facts.Arg{}
}

// plainTypes take a bound value as it is. 0 leaves the type to the server.
var plainTypes = []uint32{0, pgtype.TextOID, pgtype.VarcharOID, pgtype.UnknownOID}

var integerTypes = []uint32{pgtype.Int2OID, pgtype.Int4OID}

func (w *walk) bound(arg facts.Arg, wanted uint32) facts.Arg {
	w.out.AtBind = true
	if !w.Parameters.Bound {
		return arg
	}
	i := int(arg.Number) - 1
	if i >= len(w.Parameters.Values) {
		return facts.Arg{}
	}
	value, declared := w.Parameters.Values[i], facts.Type{}
	if i < len(w.Parameters.Types) {
		declared = w.Parameters.Types[i]
	}
	// Its other uses, or a type that PREPARE named, may decide how the server reads it.
	shared := w.Script.ParamUses[arg.Number] > 1 || declared.Name != ""
	switch {
	case value == nil:
		return facts.Arg{Kind: facts.Null}
	case wanted != pgtype.TextOID && w.Parameters.Binary[i]:
		if wanted != pgtype.Int4OID || len(value) != 4 || shared || arg.Cast {
			return facts.Arg{}
		}
		return facts.Arg{Kind: facts.Constant, Text: strconv.FormatUint(uint64(binary.BigEndian.Uint32(value)), 10)}
	case shared && (arg.Cast || len(value) > longestName), !isASCII(string(value)):
		return facts.Arg{}
	case slices.Contains(plainTypes, declared.OID), !w.Parameters.Binary[i] && slices.Contains(integerTypes, declared.OID):
		return facts.Arg{Kind: facts.Constant, Text: string(value)}
	}
	return facts.Arg{}
}
