package schema

import "slices"

func (l *loader) findChildren() {
	for _, r := range l.relations {
		for _, oid := range r.parents {
			if parent := l.byOID[oid]; parent != nil {
				parent.children = append(parent.children, r)
			}
		}
	}
}

// A partition or child holds its parent's rows and a parent shows its
// children's, so a column hidden in one is hidden in the other.
func (l *loader) hiddenAbove(r *relation, column string) bool {
	return r != nil && (l.known.Hides(r.Schema, r.Name, column) ||
		slices.ContainsFunc(r.parents, func(oid string) bool { return l.hiddenAbove(l.byOID[oid], column) }))
}

func (l *loader) hiddenBelow(r *relation, column string) bool {
	return slices.ContainsFunc(r.children, func(child *relation) bool {
		return l.known.Hides(child.Schema, child.Name, column) || l.hiddenBelow(child, column)
	})
}

// findDerivedSecrets marks the columns that another column makes secret: one
// generated beside a secret, and the value in a table of named settings.
func (l *loader) findDerivedSecrets() {
	for _, r := range l.relations {
		var derived []*Column
		if value := r.Column("value"); value != nil && value.Category == Text && (r.Column("key") != nil || r.Column("name") != nil) {
			derived = append(derived, value)
		}
		if len(r.Withheld)+len(derived) > 0 {
			derived = append(derived, r.generated...)
		}
		for _, column := range derived {
			column.Secret, r.Withheld, l.HasSecrets = true, append(r.Withheld, column.Name), true
		}
	}
}

// followViews passes secrecy from tables up to the views over them. A view can
// rename a column or pack a whole row into one, so all its values are withheld.
func (l *loader) followViews() {
	seen := map[*relation]bool{}
	var follow func(view *relation)
	follow = func(view *relation) {
		if seen[view] {
			return
		}
		seen[view] = true
		for _, oid := range view.sources {
			source := l.byOID[oid]
			if source == nil {
				view.Opaque = view.Opaque || l.HasSecrets
				continue
			}
			follow(source)
			view.Opaque = view.Opaque || source.Opaque || len(source.Withheld) > 0
			view.Hidden = append(view.Hidden, source.Hidden...)
		}
		view.Columns = slices.DeleteFunc(view.Columns, func(c *Column) bool { return slices.Contains(view.Hidden, c.Name) })
	}
	for _, r := range l.relations {
		follow(r)
	}
}
