package approval

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pgjudge/pgjudge/internal/config"
)

// rule is a config.Rule that is ready to match.
type rule struct {
	config.Rule
	tables []tablePattern
}

type tablePattern struct{ schema, table *regexp.Regexp }

func compile(written []config.Rule) []rule {
	rules := make([]rule, len(written))
	for i, w := range written {
		w.Name = cmp.Or(w.Name, fmt.Sprintf("#%d", i+1))
		rules[i].Rule = w
		// A slip of case must neither widen an allowance nor open a hole in a refusal.
		flags := "(?s)"
		if w.Action == config.Refuse {
			flags = "(?si)"
		}
		glob := func(pattern string) *regexp.Regexp {
			return regexp.MustCompile(flags + "^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
		}
		for _, pattern := range w.Tables {
			schema, table, _ := strings.Cut(strings.TrimSpace(pattern), ".")
			rules[i].tables = append(rules[i].tables, tablePattern{glob(schema), glob(table)})
		}
	}
	return rules
}

// ruling is what the rules make of a request. With no action, a person decides.
type ruling struct {
	action  config.RuleAction
	rule    string
	why     string   // of a refusal
	maxRows *int64   // if it runs
	doubts  []string // for the person
	inDoubt bool     // of a refusal: knowing more might lift it
}

// apply lets any rule refuse for any one effect, and allows only when every
// effect is covered. The order of the rules does not matter.
func apply(rules []rule, request *Request) ruling {
	var allowing []rule
	var result ruling
	var ceiling *int64 // the count was taken beforehand, so over_rows must bound the run too
	for _, r := range rules {
		if !listed(r.Users, request.User) || !listed(r.Databases, request.Database) {
			continue
		}
		if r.Action == config.Allow {
			allowing = append(allowing, r)
			continue
		}
		if slices.ContainsFunc(request.Effects, r.matches) {
			ceiling = lowest(ceiling, r.OverRows)
		}
		certain, doubt := r.objection(request)
		switch {
		case certain != "":
			return ruling{action: config.Refuse, rule: r.Name, why: fmt.Sprintf("rule %q forbids %s", r.Name, certain)}
		case doubt != "" && r.HoldInDoubt:
			result.doubts = append(result.doubts, fmt.Sprintf("Rule %q may forbid this: %s.", r.Name, doubt))
		case doubt != "":
			result.action, result.rule, result.inDoubt = config.Refuse, r.Name, true
			result.why = fmt.Sprintf("rule %q may forbid it, and %s", r.Name, doubt)
		case request.unseen:
			// To refuse would leave no way to use a table that a person has just approved.
			result.doubts = append(result.doubts, fmt.Sprintf("Rule %q may forbid this: %s.", r.Name, outOfSight))
			if request.Bounded && !r.HoldInDoubt && slices.ContainsFunc(request.Effects, r.matches) {
				result.maxRows = lowest(result.maxRows, r.OverRows)
			}
		}
	}
	if result.action != "" || len(result.doubts) > 0 {
		return result
	}
	if result = cover(allowing, request); result.action == config.Allow {
		result.maxRows = lowest(result.maxRows, ceiling)
	}
	return result
}

const outOfSight = "it may use temporary objects or uncommitted DDL, whose code the rules cannot see"

// lowest returns the tighter of two bounds, where nil is none.
func lowest(a, b *int64) *int64 {
	if a == nil || b != nil && *b < *a {
		return b
	}
	return a
}

// matches reports whether a refusing rule is about an effect, whatever its count.
func (r rule) matches(effect Effect) bool {
	return r.hasKind(effect) && r.hasTable(effect) && (r.OverRows == nil || changesRows[effect.Action])
}

// objection says what a refusing rule forbids in a request, or else why that
// cannot be told.
func (r rule) objection(request *Request) (certain, doubt string) {
	if !request.Complete && !request.unseen {
		doubt = "not all that the statement does can be known"
	}
	for _, effect := range request.Effects {
		switch {
		case !r.hasKind(effect), r.OverRows != nil && !changesRows[effect.Action]:
		case !r.hasTable(effect):
			if effect.Action == "drop" && r.mayHoldTable(effect) {
				doubt = "the tables that it would drop cannot be known"
			}
		case r.OverRows == nil:
			return effect.String(), ""
		case request.Rows == nil && request.unseen && request.Bounded: // held, and stopped at over_rows
		case request.Rows == nil:
			doubt = "its rows cannot be counted in advance"
		case *request.Rows > *r.OverRows:
			return fmt.Sprintf("%s on more than %d rows, and this has %d", effect, *r.OverRows, *request.Rows), ""
		}
	}
	return "", doubt
}

var changesRows = map[string]bool{"insert": true, "update": true, "delete": true, "truncate": true}

// cover allows a request if each of its effects has a rule.
func cover(allowing []rule, request *Request) ruling {
	if !request.Complete {
		return ruling{}
	}
	var names []string
	var maxRows *int64
	for _, effect := range request.Effects {
		if fillsDefault(effect) {
			continue
		}
		i := slices.IndexFunc(allowing, func(r rule) bool { return r.covers(effect, request.Rows) })
		if i < 0 {
			return ruling{}
		}
		if !slices.Contains(names, allowing[i].Name) {
			names = append(names, allowing[i].Name)
		}
		maxRows = lowest(maxRows, allowing[i].MaxRows)
	}
	if len(names) == 0 {
		return ruling{}
	}
	return ruling{action: config.Allow, rule: strings.Join(names, ", "), maxRows: cmp.Or(maxRows, request.Rows)}
}

// covers holds a rule with max_rows to the statement's own rows, since nothing
// bounds those of a trigger or a cascade.
func (r rule) covers(effect Effect, rows *int64) bool {
	return r.hasKind(effect) && r.hasTable(effect) &&
		(r.MaxRows == nil || effect.Via == "" && changesRows[effect.Action] && rows != nil && *rows <= *r.MaxRows)
}

// fillsDefault reports a serial column's draw on its sequence, which nobody
// who allows inserts into a table means to exclude. A Via that ends in () is a function.
func fillsDefault(effect Effect) bool {
	return effect.Action == "sequence" && strings.HasPrefix(effect.Via, "default ") && !strings.HasSuffix(effect.Via, "()")
}

func (r rule) hasKind(effect Effect) bool {
	return len(r.Kinds) == 0 || slices.ContainsFunc(r.Kinds, func(kind string) bool { return strings.EqualFold(kind, effect.Action) })
}

func (r rule) hasTable(effect Effect) bool {
	return len(r.tables) == 0 || effect.Table != "" && slices.ContainsFunc(r.tables, func(p tablePattern) bool {
		return p.schema.MatchString(effect.Schema) && p.table.MatchString(effect.Table)
	})
}

// mayHoldTable reports whether an effect that names no table, as of DROP SCHEMA
// or DROP OWNED, could reach one of the rule's.
func (r rule) mayHoldTable(effect Effect) bool {
	return effect.Table == "" && slices.ContainsFunc(r.tables, func(p tablePattern) bool {
		return effect.Schema == "" || p.schema.MatchString(effect.Schema)
	})
}

func listed(names []string, name string) bool {
	return len(names) == 0 || slices.Contains(names, name) || slices.Contains(names, "*")
}
