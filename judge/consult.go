package judge

import (
	"context"
	"strings"

	"github.com/pgjudge/pgjudge/judge/internal/opinion"
	"github.com/pgjudge/pgjudge/judge/internal/reach"
)

const unprovenHint = "If that code only reads, the operator can list it under judge.reads in pgjudge's configuration."

var opinions = map[opinion.Answer]string{
	opinion.Read:    "the model takes it for a read",
	opinion.Write:   "the model takes it for a write",
	opinion.Unclear: "the model gave no clear answer",
}

// consult adds the model's opinion to a verdict that calls for one. The verdict
// is settled unless the model failed, and then it must be asked again.
func (c *Conn) consult(ctx context.Context, verdict *Verdict, sql string, result *reach.Outcome) (settled bool) {
	unproven := verdict.Kind == Unproven && !result.Doubt && len(result.Opaque) > 0
	if unproven {
		verdict.Hint = unprovenHint
	}
	vetoable := c.judge.options.AskAboutAll && verdict.Passes() && result.Queries
	if c.judge.model == nil || !unproven && !vetoable {
		return true
	}
	statements := strings.Join(append([]string{sql}, result.Executed...), "\n;\n")
	answer, err := c.judge.model.Ask(ctx, statements, result.Opaque)
	if vetoable && answer == opinion.Read {
		return true
	}
	if err != nil && ctx.Err() != nil {
		*verdict = *c.failure(ctx, err)
		return false
	}
	if vetoable {
		verdict.overrule(Unproven, "every statement needs the model's consent here")
	}
	verdict.Layer, verdict.Opinion, verdict.Vouched = LayerModel, opinions[answer], answer == opinion.Read
	if err != nil {
		c.judge.log.Warn("the model gave no verdict", "error", err)
		verdict.Opinion = "the model gave no answer"
	}
	verdict.Reason += "; " + verdict.Opinion
	return err == nil
}
