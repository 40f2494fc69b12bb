package reach

import (
	"cmp"
	"context"
	"slices"

	"github.com/pgjudge/pgjudge/judge/internal/catalog"
	"github.com/pgjudge/pgjudge/judge/internal/facts"
	"github.com/pgjudge/pgjudge/judge/internal/syntax"
)

// effect records a write to a relation, or to none if it is nil.
func (w *walk) effect(action facts.Action, relation *catalog.Relation, at *step) {
	effect := Effect{Action: action, Via: at.via()}
	if relation != nil {
		effect.Schema, effect.Table = relation.Schema.Name, relation.Name
	}
	w.record(effect)
}

func (w *walk) record(effect Effect) {
	if !w.Effects || w.effects[effect] {
		return
	}
	if w.effects == nil {
		w.effects = map[Effect]bool{}
	}
	w.effects[effect] = true
	w.out.Effects = append(w.out.Effects, effect)
}

// parents records that a write to a partition or an heir is one to each table
// that shows its rows. Their own hooks do not fire.
func (w *walk) parents(action facts.Action, child *catalog.Relation) {
	if !w.Effects {
		return
	}
	for _, parent := range child.Parents {
		// Once is enough, and the write has often come down from there.
		if !slices.ContainsFunc(w.out.Effects, func(e Effect) bool {
			return e.Action == action && e.Schema == parent.Schema.Name && e.Table == parent.Name
		}) {
			w.effect(action, parent, &step{noun: "child table", object: &child.Object})
			w.parents(action, parent)
		}
	}
}

func (w *walk) changeName(change facts.Change, at *step, s scope) {
	switch {
	case !w.Effects && !s.planned: // the code is a write already, and only approval rules care for more
	case change.Target.OID == 0 && change.Target.Name == "":
		w.record(Effect{change.Action, change.Target.Schema, "", at.via()})
	case change.Action == facts.Create:
		w.create(change.Target, at, s)
	case w.Catalog == nil || w.temporary(change.Target, at):
		w.record(Effect{change.Action, change.Target.Schema, change.Target.Name, at.via()})
		w.out.Incomplete = w.out.Incomplete || w.Catalog == nil
	default:
		relations := w.relations().require(w, change.Target, at, s)
		if len(relations) == 0 {
			w.record(Effect{change.Action, change.Target.Schema, change.Target.Name, at.via()})
		}
		for _, relation := range relations {
			w.change(relation, change, at, s.stored())
			if to := change.Becomes; to != (facts.Ref{}) {
				w.record(Effect{facts.Create, cmp.Or(to.Schema, relation.Schema.Name), cmp.Or(to.Name, relation.Name), at.via()})
			}
		}
	}
}

// create finds the schema of a new relation: the first on the path, after the implicit pg_catalog.
func (w *walk) create(target facts.Ref, at *step, s scope) {
	if s.planned {
		return
	}
	if target.Schema == "" && w.Catalog != nil {
		w.out.Ambiguous = true
		path, known := w.searched(s)
		path = slices.DeleteFunc(path, func(entry pathEntry) bool { return entry.schema.Name == "pg_catalog" })
		if names, _ := splitPath(s.path); known && len(path) > 0 && path[0].sure && !slices.ContainsFunc(names, isTemporarySchema) {
			target.Schema = path[0].schema.Name
		}
	}
	w.out.Unseen = w.out.Unseen || target.Schema == ""
	w.record(Effect{facts.Create, target.Schema, target.Name, at.via()})
}

// functionActions holds the built-in writes that approval rules can tell apart.
var functionActions = map[string]facts.Action{
	"nextval": facts.Sequence, "pg_notify": facts.Notify,
	"pg_advisory_lock": facts.Lock, "pg_advisory_lock_shared": facts.Lock,
	"pg_advisory_xact_lock": facts.Lock, "pg_advisory_xact_lock_shared": facts.Lock,
	"pg_try_advisory_lock": facts.Lock, "pg_try_advisory_lock_shared": facts.Lock,
	"pg_try_advisory_xact_lock": facts.Lock, "pg_try_advisory_xact_lock_shared": facts.Lock,
}

// functionEffect records what a function that is known to be a write does.
func (w *walk) functionEffect(f *catalog.Function, call *facts.Call, at *step, s scope) {
	if !w.Effects {
		return
	}
	action, ok := functionActions[f.Name]
	if !ok || !catalog.BuiltIn(f.OID) {
		action = facts.Other
	}
	// dblink_exec may write anywhere, and a built-in is a write though STABLE only if it runs other code.
	if !catalog.BuiltIn(f.OID) || f.Volatility != catalog.Volatile {
		w.out.Incomplete = true
	}
	if f.Name == "nextval" || f.Name == "setval" {
		if ref, ok := relationNamed(w.ctx, w.argument(f, call, 0, s)); ok {
			w.changeName(facts.Change{Action: action, Target: ref}, at, s)
			return
		}
		w.out.Incomplete = true
	}
	w.effect(action, nil, at)
}

// relationNamed reads the text of a regclass.
func relationNamed(ctx context.Context, name facts.Arg) (facts.Ref, bool) {
	script, err := syntax.Parse(ctx, "TABLE "+name.Text)
	if name.Kind != facts.Constant || err != nil || len(script.Statements) != 1 || len(script.Statements[0].Relations) != 1 {
		return facts.Ref{}, false
	}
	return script.Statements[0].Relations[0].Ref, true
}
