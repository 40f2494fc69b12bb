package judge

import (
	"strings"

	"github.com/pgjudge/pgjudge/judge/internal/builtin"
	"github.com/pgjudge/pgjudge/judge/internal/reach"
)

// Setting returns the verdict on a start-up parameter. ReadOnlySQL is not
// empty if the parameter asks for read-write transactions.
func Setting(name, value string) *Verdict {
	name = strings.ToLower(name)
	rule, readWrite := builtin.Setting(name, builtin.Value{Text: value})
	verdict := newVerdict(kinds[reach.LevelOf(rule)], LayerSyntax, "the connection sets "+name+", which "+rule.Reason)
	verdict.Settings = []string{name}
	if readWrite {
		verdict.ReadOnlySQL = "SET default_transaction_read_only = on"
	}
	return verdict
}
