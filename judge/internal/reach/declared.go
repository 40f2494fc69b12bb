package reach

import (
	"context"
	"fmt"
	"slices"

	"github.com/pgjudge/pgjudge/judge/internal/builtin"
	"github.com/pgjudge/pgjudge/judge/internal/catalog"
	"github.com/pgjudge/pgjudge/judge/internal/facts"
	"github.com/pgjudge/pgjudge/judge/internal/syntax"
)

var (
	declaredRead  = builtin.Rule{Class: builtin.Read, Reason: "is declared a read by the operator"}
	declaredWrite = builtin.Rule{Class: builtin.Write, Reason: "is declared a write by the operator"}
)

// Declared is the operator's word on functions. Nil declares nothing.
type Declared struct {
	byName map[string][]declaration
}

type declaration struct {
	syntax.Signature
	rule builtin.Rule
}

// Declare reads two lists of signatures.
func Declare(reads, writes []string) (*Declared, error) {
	d := &Declared{byName: map[string][]declaration{}}
	for i, entry := range slices.Concat(writes, reads) { // the first match wins
		signature, err := syntax.ParseSignature(context.Background(), entry)
		if err != nil {
			return nil, fmt.Errorf("%q %w", entry, err)
		}
		rule := declaredRead
		if i < len(writes) {
			rule = declaredWrite
		}
		d.byName[signature.Name] = append(d.byName[signature.Name], declaration{signature, rule})
	}
	return d, nil
}

// rule takes a nil snapshot where there is no catalog. Overloads cannot be
// told apart then, so an entry with types counts only if it declares a write.
func (d *Declared) rule(snapshot *catalog.Snapshot, f *catalog.Function) (builtin.Rule, bool) {
	if d == nil {
		return builtin.Rule{}, false
	}
	for _, entry := range d.byName[f.Name] {
		if entry.Schema != "" && entry.Schema != f.Schema.Name {
			continue
		}
		if entry.AnyArguments || snapshot == nil && entry.rule == declaredWrite || snapshot != nil && takes(snapshot, f, entry.Inputs) {
			return entry.rule, true
		}
	}
	return builtin.Rule{}, false
}

func takes(snapshot *catalog.Snapshot, f *catalog.Function, inputs []facts.Type) bool {
	return slices.EqualFunc(f.Inputs, inputs, func(oid uint32, named facts.Type) bool {
		return slices.ContainsFunc(snapshot.Types.Name(named.Name), func(t *catalog.Type) bool {
			return (named.Schema == "" || named.Schema == t.Schema.Name) && (named.Array && t.Array == oid || !named.Array && t.OID == oid)
		})
	})
}
