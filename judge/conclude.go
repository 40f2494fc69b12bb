package judge

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgjudge/pgjudge/internal/sqltext"
	"github.com/pgjudge/pgjudge/judge/internal/builtin"
	"github.com/pgjudge/pgjudge/judge/internal/catalog"
	"github.com/pgjudge/pgjudge/judge/internal/facts"
	"github.com/pgjudge/pgjudge/judge/internal/opinion"
	"github.com/pgjudge/pgjudge/judge/internal/reach"
	"github.com/pgjudge/pgjudge/judge/internal/syntax"
)

var kinds = [...]Kind{
	facts.Read: Read, facts.Session: Session, facts.Unproven: Unproven, facts.Write: Write, facts.Forbidden: Forbidden,
}

var codes = [...]string{Unproven: "25006", Write: "25006", Forbidden: "42501", Invalid: "57014"}

const unprovenHint = "If that code only reads, the operator can list it under judge.reads in pgjudge's configuration."

func newVerdict(kind Kind, layer Layer, reason string) *Verdict {
	return &Verdict{Kind: kind, Layer: layer, Reason: reason, Code: codes[kind]}
}

// acquits reports whether an outcome passes as it stands.
func (j *Judge) acquits(result *reach.Outcome) bool {
	return result.Level == facts.Read || result.Level == facts.Session && !j.options.SessionIsWrite
}

// conclude turns an outcome into a verdict, and reports whether that holds for
// every connection until the catalog changes.
func (c *Conn) conclude(ctx context.Context, request *reach.Request, result *reach.Outcome) (verdict *Verdict, lasting bool) {
	finding := result.Finding
	if c.judge.options.SessionIsWrite && result.Session.Level == facts.Session && finding.Level < facts.Write {
		finding = result.Session
		finding.Level, finding.Reason = facts.Write, finding.Reason+", and session statements count as writes here"
	}
	verdict = newVerdict(kinds[finding.Level], LayerSyntax, finding.Reason)
	if request.Catalog != nil && (finding.Indirect || finding.Level == facts.Read) {
		verdict.Layer = LayerCatalog
	}
	if finding.Level == facts.Read {
		verdict.Reason = readReason(c.source == nil && request.Script.NamesRelations(), result.Missing)
	}
	verdict.AtBind, verdict.AtParse, verdict.PerSession = result.AtBind, result.AtParse, result.PerSession
	verdict.Settings, verdict.ReadOnlyParams = result.Settings, result.Values
	verdict.Prepares = preparations(request.Script)
	if len(result.Edits) > 0 {
		var ok bool
		if verdict.ReadOnlySQL, ok = syntax.Apply(request.Script.SQL, result.Edits); !ok && verdict.Kind != Forbidden {
			verdict.Kind, verdict.Code, verdict.Reason = Write, codes[Write], "the statement nests one request for read-write in another"
		}
	}
	// A name that leads nowhere may lead to a write at any moment.
	lasting = !result.PerSession && !result.Missing && (!result.Dangling || finding.Level >= facts.Write)
	return verdict, c.consult(ctx, verdict, request.Script.SQL, result) && lasting
}

func readReason(assumed, missing bool) string {
	switch {
	case assumed:
		return "nothing in the statement changes anything, if its relations are plain tables"
	case missing:
		return "the statement names something that does not exist, which the server will report"
	}
	return "nothing that the statement reaches changes anything"
}

func preparations(script *syntax.Script) (list []Preparation) {
	for i := range script.Statements {
		switch prepared := script.Statements[i].Prepared; {
		case prepared == nil:
		case prepared.Verb == syntax.Prepare:
			list = append(list, Preparation{Index: i, Name: prepared.Name, Statement: &Statement{SQL: prepared.SQL, declared: prepared.Types}})
		case prepared.Verb == syntax.Deallocate:
			list = append(list, Preparation{Index: i, Name: prepared.Name})
		}
	}
	return list
}

var opinions = map[opinion.Answer]string{
	opinion.Read:    "the model takes it for a read",
	opinion.Write:   "the model takes it for a write",
	opinion.Unclear: "the model gave no clear answer",
}

// consult adds the model's opinion to a verdict that calls for one, and reports whether nothing failed.
func (c *Conn) consult(ctx context.Context, verdict *Verdict, sql string, result *reach.Outcome) bool {
	unproven := verdict.Kind == Unproven && !result.Doubt && len(result.Opaque) > 0
	if unproven {
		verdict.Hint = unprovenHint
	}
	vetoable := c.judge.options.AskAboutAll && verdict.Passes() && result.Queries
	if c.judge.model == nil || !unproven && !vetoable {
		return true
	}
	answer, err := c.judge.model.Ask(ctx, strings.Join(append([]string{sql}, result.Executed...), "\n;\n"), result.Opaque)
	if vetoable && answer == opinion.Read {
		return true
	}
	if err != nil && ctx.Err() != nil {
		*verdict = *c.failure(ctx, err)
		return false
	}
	if vetoable {
		verdict.Kind, verdict.Code, verdict.Reason = Unproven, codes[Unproven], "every statement needs the model's consent here"
	}
	verdict.Layer, verdict.Opinion, verdict.Vouched = LayerModel, opinions[answer], answer == opinion.Read
	if err != nil {
		c.judge.log.Warn("the model gave no verdict", "error", err)
		verdict.Opinion = "the model gave no answer"
	}
	verdict.Reason += "; " + verdict.Opinion
	return err == nil
}

// grammar is the version of PostgreSQL whose parser the judge has.
const grammar = 17

// withGrammarHint warns that a syntax error may be the judge's own, unless the server has the same grammar.
func (c *Conn) withGrammarHint(ctx context.Context, invalid *Verdict) *Verdict {
	if invalid.Code != sqltext.SyntaxError {
		return invalid
	}
	hinted := *invalid
	hinted.Hint = fmt.Sprintf("pgjudge parses statements with the grammar of PostgreSQL %d.", grammar)
	if c.source == nil {
		return &hinted
	}
	snapshot, err := c.source.Fresh(ctx)
	if err == nil && snapshot.Major == grammar {
		return invalid
	}
	if err == nil {
		hinted.Hint += fmt.Sprintf(" The server is version %d, and may differ.", snapshot.Major)
	}
	return &hinted
}

// failure is the verdict when there is none to be had.
func (c *Conn) failure(ctx context.Context, err error) *Verdict {
	if ctx.Err() != nil {
		return newVerdict(Invalid, LayerSyntax, "the statement was cancelled while it was being judged")
	}
	// The client is told the cause only in the server's words, which name no host.
	cause := "; pgjudge's log says why"
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		cause = " (" + server.Message + ")"
	} else if errors.Is(err, catalog.ErrStale) {
		cause = ", since it uses an object that is temporary or is being changed"
	} else {
		c.judge.log.Warn("a statement could not be judged", "database", c.database, "user", c.user, "error", err)
	}
	verdict := newVerdict(Unproven, LayerCatalog, "the catalog could not be read for this statement"+cause)
	verdict.AtParse, verdict.Settings = true, []string{"*"}
	return verdict
}

// unreadable is failure, but keeps what the syntax alone proves.
func (c *Conn) unreadable(ctx context.Context, script *syntax.Script, err error) *Verdict {
	verdict := c.failure(ctx, err)
	if verdict.Kind == Invalid {
		return verdict
	}
	verdict.Prepares = preparations(script)
	offline, err := reach.Script(ctx, &reach.Request{Script: script, Declared: c.judge.declared.Load(), Prepared: c.prepared})
	if err == nil && offline.Level >= facts.Write {
		kind := kinds[offline.Level]
		verdict.Kind, verdict.Layer, verdict.Code, verdict.Reason = kind, LayerSyntax, codes[kind], offline.Reason
	}
	return verdict
}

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
