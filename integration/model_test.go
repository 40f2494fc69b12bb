//go:build model

package integration

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/pgjudge/pgjudge/internal/demo/localmodel"
	"github.com/pgjudge/pgjudge/internal/pgtest"
)

// The model is far too small to be right, so this checks only that it was asked, that
// its reply came back, and that the client got an honest outcome and can carry on.
func TestRealModelIsAskedAndHeard(t *testing.T) {
	model, err := localmodel.Start(t.Context(), os.Stderr, localmodel.Smallest)
	noError(t, err)
	defer model.Close()
	db := pgtest.Database(t, `
		CREATE TABLE orders AS SELECT generate_series(1, 7) AS id;
		CREATE FUNCTION edit_distance(text, text) RETURNS int STRICT LANGUAGE c AS '$libdir/fuzzystrmatch', 'levenshtein'`)

	counted := false
	for name, step := range map[string]struct{ sql, outcome string }{
		"a verdict":        {"SELECT edit_distance('cat', 'cart')", `^1\n|ERROR:  25006: pgjudge .*model`},
		"a question":       {"/* ask: how many orders are there? */", `NOTICE: |ERROR:  (38000|42\w{3}): pgjudge`},
		"another question": {"/* ask: what is the highest order id? */", `NOTICE: |ERROR:  (38000|42\w{3}): pgjudge`}, // which shares a prefix
	} {
		t.Run(name, func(t *testing.T) {
			console := freeAddr(t)
			// Without a bound, a reply that rambles is asked for again with room for minutes more.
			proxy := startProxyEnv(t, db, []string{"PGJUDGE_LLM_TIMEOUT=4m", "PGJUDGE_LLM_OUTPUT_TOKENS=64"},
				"--llm-url", model.URL, "--llm-model", model.Model, "--http", console)
			o := runPsql(t, proxy.URL, step.sql+"; SELECT 'orders: ' || count(*) FROM orders;")
			t.Log(o)
			if !regexp.MustCompile(step.outcome).MatchString(o.Stdout+o.Stderr) || !strings.HasSuffix(o.Stdout, "orders: 7\n") {
				t.Errorf("want %s, and then all 7 orders", step.outcome)
			}
			if strings.Contains(o.Stderr, "endpoint answered") {
				t.Error("the model's server failed")
			}
			if strings.Contains(o.Stderr, "cut off by Ollama") { // which then reports no tokens
				return
			}
			counted = true
			for _, kind := range []string{"prompt", "completion"} {
				if metric(t, console, `pgjudge_model_tokens_total{[^}]*"`+kind+`"[^}]*}`) == 0 {
					t.Errorf("no %s tokens were counted", kind)
				}
			}
		})
	}
	if !counted {
		t.Error("Ollama broke off every reply, so no count of tokens was checked")
	}
}
