package schema

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pgjudge/pgjudge/nl/internal/search"
)

// link adds the knowledge file's joins, and works out each table's neighbours.
func (l *loader) link() {
	for _, join := range l.known.Joins {
		from, left := l.Column(join.Left)
		to, right := l.Column(join.Right)
		if left == nil || right == nil || from.links(left, to) || to.links(right, from) {
			continue
		}
		// A join has no direction, but a reference points at a key.
		if slices.Equal(from.Key, []*Column{left}) {
			from, left, to, right = to, right, from, left
		}
		from.addLink(Link{From: []*Column{left}, Target: to, To: []*Column{right}, Loose: !slices.Equal(to.Key, []*Column{right})})
	}
	for _, table := range l.Tables {
		for _, link := range table.Links {
			adjoin(table, link.Target)
		}
	}
	l.guessNeighbours()
}

// A name shared by more tables than this, such as tenant_id, says nothing
// about which of them belong together.
const maxSharers = 8

var keyName = regexp.MustCompile(`^(.+?)(id|key|_code|_no|_number|_name)$`)

// guessNeighbours goes by names for the tables that declare no foreign key, as
// in most warehouses. A guess only affects which tables are sent.
func (l *loader) guessNeighbours() {
	// Each map is keyed by schema and name.
	named, keyed, sharers := map[[2]string][]*Table{}, map[[2]string][]*Table{}, map[string][]*Table{}
	stem := func(name string) string { return strings.Join(search.Terms(name), "_") }
	for _, table := range l.Tables {
		name := [2]string{table.Schema, stem(table.Name)}
		named[name] = append(named[name], table)
		for first := strings.ToLower(table.Columns[0].Name); len(first) > len("x_id"); first = first[1:] {
			keyed[[2]string{table.Schema, first}] = append(keyed[[2]string{table.Schema, first}], table)
		}
	}
	for _, table := range l.Tables {
		if table.View || len(table.Links) > 0 {
			continue
		}
		for _, name := range table.ownNames() {
			if parts := keyName.FindStringSubmatch(name); parts != nil {
				adjoinFew(table, named[[2]string{table.Schema, stem(parts[1])}])
				adjoinFew(table, keyed[[2]string{table.Schema, name}])
				sharers[table.Schema+"."+name] = append(sharers[table.Schema+"."+name], table)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(sharers)) {
		for _, table := range sharers[name] {
			adjoinFew(table, sharers[name])
		}
	}
}

// ownNames returns the columns' names in lower case, less any prefix that they
// all carry, as in o_orderkey and o_custkey.
func (t *Table) ownNames() []string {
	names := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		names[i] = strings.ToLower(column.Name)
	}
	low, high, shared := slices.Min(names), slices.Max(names), 0
	for len(names) > 2 && shared < len(low)-1 && low[shared] == high[shared] {
		shared++
	}
	for i := range names {
		names[i] = names[i][shared:]
	}
	return names
}

func (t *Table) links(column *Column, target *Table) bool {
	return slices.ContainsFunc(t.Links, func(link Link) bool { return link.Target == target && slices.Contains(link.From, column) })
}

func adjoinFew(table *Table, others []*Table) {
	if len(others) <= maxSharers {
		for _, other := range others {
			adjoin(table, other)
		}
	}
}

func adjoin(a, b *Table) {
	if a != b && !slices.Contains(a.Neighbours, b) {
		a.Neighbours, b.Neighbours = append(a.Neighbours, b), append(b.Neighbours, a)
	}
}
