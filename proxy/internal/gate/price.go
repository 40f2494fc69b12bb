package gate

import (
	"context"
	"errors"
	"hash/maphash"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgjudge/pgjudge/internal/base/refusal"
	"github.com/pgjudge/pgjudge/internal/base/sidequery"
	"github.com/pgjudge/pgjudge/internal/config"
	"github.com/pgjudge/pgjudge/internal/policy"
	"github.com/pgjudge/pgjudge/internal/price"
	"github.com/pgjudge/pgjudge/judge"
	"github.com/pgjudge/pgjudge/proxy/internal/backend"
	"github.com/pgjudge/pgjudge/proxy/internal/script"
	"github.com/pgjudge/pgjudge/wire"
)

const (
	// priceLife is how long a pass is trusted, since tables grow and statistics change.
	priceLife = 2 * time.Second
	maxPrices = 256
	// planTimeout lets the EXPLAIN wait for a lock as the statement itself would. The user's time limit still applies.
	planTimeout = 24 * time.Hour
)

// pricer refuses a statement whose plan costs more than the user's limit.
type pricer struct {
	server *backend.Conn
	reads  reads
	user   string
	latest func() *config.Config

	config *config.Config
	limit  int64 // of config
	// passed holds when each text passed, with its values. A shape would not do: one literal can choose another plan.
	passed map[uint64]time.Time
	seed   maphash.Seed
}

func (p *pricer) price(st *backend.Statement) error {
	if latest := p.latest(); latest != p.config {
		user, _ := latest.User(p.user)
		p.config, p.limit, p.passed, p.seed = latest, user.Limits.Cost, nil, maphash.MakeSeed()
	}
	if p.limit == 0 || st.Kind == wire.FunctionCall {
		return nil
	}
	if v := st.Verdict; !v.Passes() || len(v.Settings)+len(v.Resets)+len(v.Prepares) > 0 || len(p.passed) == maxPrices {
		p.passed = nil
	}
	if st.Verdict.Kind == judge.Invalid || st.Unknown { // in observe mode
		return policy.Word(st.Verdict)
	}
	if outline := script.Scan(st.SQL); !outline.Role.RunsCode() && !outline.Several {
		return nil
	}
	key := p.key(st)
	if at, found := p.passed[key]; found && time.Since(at) < priceLife {
		return nil
	}
	if err := p.server.Wait.Briefly(func(ctx context.Context) error { return p.plan(ctx, st) }); err != nil {
		return err
	}
	if p.passed == nil {
		p.passed = map[uint64]time.Time{}
	}
	p.passed[key] = time.Now()
	return nil
}

// key covers a Bind's values by its message.
func (p *pricer) key(st *backend.Statement) uint64 {
	return maphash.Comparable(p.seed, [2]uint64{maphash.Bytes(p.seed, st.SQL), maphash.Bytes(p.seed, st.Message)})
}

func (p *pricer) plan(ctx context.Context, st *backend.Statement) error {
	queries, err := price.Queries(ctx, string(st.SQL))
	if err != nil || len(queries) == 0 {
		return err
	}
	params, err := p.server.Params(st)
	if err != nil {
		return err
	}
	for _, query := range queries {
		if query.Follows && st.Verdict.MovesNames() {
			return price.Unknown("the same string changes the search path or the role")
		}
		result, err := p.explain(ctx, st, sidequery.Query{SQL: query.Explain, Params: params, Timeout: planTimeout})
		failed, _ := errors.AsType[*pgconn.PgError](err)
		switch {
		case query.Dependent && (failed != nil || lacksPrepared(err)):
			return price.Unknown("cannot be planned before the rest of its string has run")
		case failed != nil && (failed.Code == "25P02" || failed.Position > 0 || strings.HasPrefix(failed.Code, "42")):
			return nil // the statement will fail alike, with the right position
		case err != nil:
			return backend.AsRefusal(err)
		case result == nil:
		default:
			if err := price.Check(*result.Rows[0][0], p.limit); err != nil {
				return err
			}
		}
	}
	return nil
}

func lacksPrepared(err error) bool {
	refused := refusal.From(err)
	return refused != nil && refused.Code == "26000"
}

// explain returns no result for a held write whose mere planning might run code that nobody has approved.
func (p *pricer) explain(ctx context.Context, st *backend.Statement, query sidequery.Query) (*sidequery.Result, error) {
	explain, err := reads{gate: p.reads.gate, question: st.Question}.judge(ctx, query)
	if err != nil || st.Action == policy.Hold && !explain.Verdict.Passes() {
		return nil, err
	}
	if err := p.reads.rewrite(explain, &query); err != nil {
		return nil, err
	}
	result, err := p.server.Side.Read(ctx, query)
	if !errors.Is(err, sidequery.ErrMidPipeline) {
		return result, err
	}
	// No savepoint can contain a failure here, but the statement would have failed the batch alike.
	if err := p.server.Transaction.Meet(backend.ReadOnly); err != nil {
		return nil, err
	}
	query.Infallible = true
	return p.server.Side.Read(ctx, query)
}
