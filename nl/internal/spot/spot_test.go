package spot

import (
	"strings"
	"testing"
)

func TestCommentsThatAskAndThoseThatDoNot(t *testing.T) {
	asked := func(question string) Remark { return Remark{Asked: true, Question: question} }
	for sql, want := range map[string]Remark{
		"/* ask: how many? */;":                    asked("how many?"),
		"/*ASK:how many\n  orders*/":               asked("how many orders"),
		"/** Ask : a /* nested */ one **/":         asked("a /* nested */ one"),
		"-- ask: how many\r\n-- orders are there":  asked("how many orders are there"),
		"-- sent by a tool\n-- ask: how many":      asked("how many"),
		"-- How many?\n-- sent by a tool":          asked("How many? sent by a tool"),
		"/* ask: a */; /* ask: b */;":              {Asked: true, Question: "a", Several: true},
		"/* ask: how many */ /* traceparent=1 */;": asked("how many"),
		"/* why? */ /* ask: how many */":           asked("how many"),
		"-- 有多少订单？":                                asked("有多少订单？"),
		"-- ask:":                                  asked(""),
		"-- ping":                                  {},
		"/* driver ping */":                        {},
		"-- asking: nothing":                       {},
		"-- now count the orders":                  {Wordy: true},
	} {
		got, only := Comments(sql, true)
		if got.Line = ""; got != want || !only || !Mentions([]byte(sql)) {
			t.Errorf("%q: got %+v, %v; want %+v", sql, got, only, want)
		}
	}
	for _, sql := range []string{"", ";", "-- why?\nSELECT 7", "SELECT 7 /* ask: why? */", "SELECT '-- ask: why?'", "/* ask: open", "/* ask: /* half */"} {
		if _, only := Comments(sql, true); only || Mentions([]byte(sql)) {
			t.Errorf("%q is taken for a question", sql)
		}
	}
	if got, _ := Comments("-- how many orders?", false); got.Asked {
		t.Error("a question mark asks although that is turned off")
	}
}

func TestCallsBecomeSubqueries(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT * FROM ask('a')":                                                     "SELECT * FROM (a\n) AS ask ",
		"SELECT 'é' FROM ASK ( 'it''s )' ) q LIMIT 0":                                "SELECT 'é' FROM (it's )\n) q LIMIT 0",
		`SELECT 1 FROM "ask"/**/($$a$$::text) t(x)`:                                  "SELECT 1 FROM (a\n) t(x)",
		"SELECT 1; TABLE t; SELECT 1 FROM pgjudge.ask('b') b":                        "SELECT 1; TABLE t; SELECT 1 FROM (b\n) b",
		"WITH w AS (SELECT * FROM ask('a')) SELECT 1 FROM w, LATERAL ask_sql('b') s": "WITH w AS (SELECT * FROM (a\n) AS ask ) SELECT 1 FROM w, LATERAL (b\n) s",
	} {
		statement := Calls(t.Context(), sql)
		var questions []string
		for _, call := range statement.Calls {
			questions = append(questions, call.Question+call.Misuse)
		}
		if got := statement.Replace(questions); got != want || !Mentions([]byte(sql)) {
			t.Errorf("%q:\n got %q\nwant %q", sql, got, want)
		}
	}
	for _, sql := range []string{"SELECT 'ask(1)'", "SELECT * FROM other.ask('a')", "SELECT * FROM task('a')", "SELECT * FROM ask('a'", "SELECT * FROM t ask(a)", "SELECT * FROM CAST(1 AS int)"} {
		if calls := Calls(t.Context(), sql).Calls; calls != nil {
			t.Errorf("%q has calls %+v", sql, calls)
		}
	}
}

func TestMisusesAreNamed(t *testing.T) {
	for sql, want := range map[string]string{
		"PREPARE p AS SELECT * FROM ask_sql($1)": "PREPARE",
		"SELECT ask('a')":                        "where a table does",
		"SELECT * FROM ask($1)":                  "ask_sql($1)",
		"SELECT * FROM ask()":                    "one argument",
		"SELECT * FROM ask(NULL)":                "one argument",
		"SELECT * FROM ask('a' || 'b')":          "string constant",
		"SELECT * FROM ask('a') WITH ORDINALITY": "subquery",
		"SELECT $1, * FROM ask_sql($1)":          "elsewhere",
	} {
		if got := Calls(t.Context(), sql).Calls[0].Misuse; !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", sql, got, want)
		}
	}
}

var ordinary = []byte("SELECT abalance, task, basket FROM pgbench_accounts WHERE aid = 48213 AND kind = 'ask'")

func TestMentionsDoesNotAllocate(t *testing.T) {
	if allocations := testing.AllocsPerRun(10, func() { Mentions(ordinary) }); allocations > 0 || Mentions(ordinary) {
		t.Errorf("%v allocations, and it says %v", allocations, Mentions(ordinary))
	}
}

func BenchmarkMentions(b *testing.B) {
	for b.Loop() {
		Mentions(ordinary)
	}
}

func FuzzMentionsMissesNoQuestion(f *testing.F) {
	for _, seed := range []string{"/* ask: a */;", "-- a?", "SELECT * FROM Ask_Sql --\n($1)", "/*/*/ */", "-- ask ："} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		if _, only := Comments(sql, true); only && !Mentions([]byte(sql)) {
			t.Errorf("%q is missed", sql)
		}
		statement := Calls(t.Context(), sql)
		if len(statement.Calls) == 1 && !strings.Contains(statement.Replace([]string{"\x01"}), "(\x01\n)") {
			t.Errorf("%q is not rewritten", sql)
		}
	})
}
