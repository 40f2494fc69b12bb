package write

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pgjudge/pgjudge/nl/internal/schema"
	"github.com/pgjudge/pgjudge/nl/internal/search"
)

// Drills are the parts of a schema from which a few worked answers are made,
// to go before the question as turns of the chat. A small model follows those
// far better than rules, and they show it the joins and PostgreSQL's dialect.
type Drills struct {
	Group  *pair // a table and a text column
	Time   *pair // a table and a date
	Join   *join
	Bridge *[2]join // the two keys of a table that links two others
}

type pair struct{ Table, Column name }

type join struct{ Child, From, Parent, To, Label name }

// name is a table or a column. It prints as SQL spells it.
type name string

// Words gives the name as a question would.
func (n name) Words() string { return strings.Join(search.Split(string(n)), " ") }

// Any other name could break the layout of the template.
var ordinary = regexp.MustCompile(`^[\pL\pN_."]+$`)

var timeOfDay = regexp.MustCompile(`^time\b`)

// DrillsOf picks from tables. The result does not depend on their order, so
// that it is part of the prefix which a server can reuse.
func DrillsOf(tables []*schema.Table) Drills {
	tables = slices.DeleteFunc(slices.Clone(tables), func(t *schema.Table) bool { return t.View || !ordinary.MatchString(t.Ref) })
	slices.SortFunc(tables, func(a, b *schema.Table) int { return a.Position - b.Position })
	var d Drills
	for _, table := range tables {
		if column := first(table, schema.Text); d.Group == nil && column != "" {
			d.Group = &pair{name(table.Ref), column}
		}
		if column := first(table, schema.Time); d.Time == nil && column != "" {
			d.Time = &pair{name(table.Ref), column}
		}
		joins := joinsOf(table, tables)
		if len(joins) > 1 && joins[0].Parent != joins[1].Parent && joins[0].From != joins[1].From && d.Bridge == nil {
			d.Bridge = (*[2]join)(joins)
		} else if len(joins) > 0 && d.Join == nil {
			d.Join = &joins[0]
		}
	}
	return d
}

// first returns a table's first column of a category that is neither secret nor its key, or "".
func first(table *schema.Table, category schema.Category) name {
	for _, column := range table.Columns {
		suits := column.Category == category && !timeOfDay.MatchString(column.Type) && ordinary.MatchString(column.Ref)
		if suits && !column.Secret && !slices.Contains(table.Key, column) {
			return name(column.Ref)
		}
	}
	return ""
}

func joinsOf(child *schema.Table, among []*schema.Table) (joins []join) {
	for _, link := range child.Links {
		from, to, label := link.From[0].Ref, link.To[0].Ref, first(link.Target, schema.Text)
		if len(link.From) == 1 && link.Target != child && slices.Contains(among, link.Target) && label != "" && ordinary.MatchString(from+to) {
			joins = append(joins, join{name(child.Ref), name(from), name(link.Target.Ref), name(to), label})
		}
	}
	return joins
}
