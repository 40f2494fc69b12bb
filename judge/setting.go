package judge

import (
	"strings"

	"github.com/pgjudge/pgjudge/judge/internal/builtin"
	"github.com/pgjudge/pgjudge/judge/internal/reach"
)

// Setting returns the verdict on a start-up parameter. One that asks for
// read-write transactions passes: a caller that wants them read-only overrides it.
func Setting(name, value string) *Verdict {
	name = strings.ToLower(name)
	rule, _ := builtin.Setting(name, builtin.Value{Text: value})
	verdict := newVerdict(kinds[reach.LevelOf(rule)], LayerSyntax, "the connection sets "+name+", which "+rule.Reason)
	verdict.Settings = []string{name}
	return verdict
}
