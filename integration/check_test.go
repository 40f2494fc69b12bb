package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/pgjudge/pgjudge/internal/pgtest"
)

// checked runs `check --json` and returns "line verdict" for each result.
func checked(t *testing.T, stdin string, args ...string) (string, outcome) {
	t.Helper()
	result := runPgjudge(t, stdin, append([]string{"check", "--json"}, args...)...)
	var verdicts []string
	for line := range strings.Lines(result.Stdout) {
		var record struct {
			Line    int
			Verdict string
		}
		noError(t, json.Unmarshal([]byte(line), &record))
		verdicts = append(verdicts, fmt.Sprint(record.Line, " ", record.Verdict))
	}
	return strings.Join(verdicts, ", "), result
}

const mixedScript = `-- Zoë's report
\timing on
SELECT count(*)
  FROM orders \gx
SELECT (1,
  2 FROM t;
COPY notes FROM stdin;
3	it's; DROP TABLE notes
\.
\copy (SELECT 1) to 'out.csv' csv
\i more.sql
BEGIN; SELECT mystery(); SELECT pg_read_file('x')
`

func TestCheckReadsAScriptHoweverItWasSaved(t *testing.T) {
	const want = "3 read, 6 invalid, 7 write, 10 read, 11 unproven, 12 session, 12 unproven, 12 forbidden"
	windows := strings.ReplaceAll(mixedScript, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	noError(t, err)
	for name, script := range map[string]string{"plain": mixedScript, "BOM and CRLF": "\uFEFF" + windows, "UTF-16": wide} {
		if got, result := checked(t, "", tempFile(t, "a.sql", script)); got != want || result.Status != 1 {
			t.Errorf("%s from a file: %s\n%s", name, got, result)
		}
		if got, result := checked(t, script); got != want {
			t.Errorf("%s from standard input: %s\n%s", name, got, result)
		}
	}
}

func TestCheckFillsInPsqlVariables(t *testing.T) {
	got, result := checked(t, `\set n 5
		\set who 'O''Neil'
		\set call 'nextval(''s'')'
		SELECT :n::int, :'who', :"call", ':call';
		SELECT :call;
		\if :n \set call 1 \endif
		SELECT :call;
		SELECT 1 AS n \gset
		SELECT :n;
		\c other`)
	if got != "4 read, 5 write, 7 invalid, 8 read, 9 invalid, 10 session" || !strings.Contains(result.Stdout, `5::int, 'O''Neil'`) {
		t.Errorf("%s\n%s", got, result)
	}
}

func TestCheckExplainsNoBreakSpaces(t *testing.T) {
	if got, result := checked(t, "SELECT\u00a01"); got != "1 invalid" || !strings.Contains(result.Stdout, "no-break spaces") {
		t.Error(result)
	}
}

func TestCheckSucceedsWhenNothingIsRefused(t *testing.T) {
	result := runPgjudge(t, "SELECT '\x1b[2J';", "check")
	if result.Status != 0 || !strings.HasPrefix(result.Stdout, "stdin:1: read: SELECT") || strings.Contains(result.Stdout, "\x1b") {
		t.Error(result)
	}
}

func TestCheckFollowsTheCatalogAndTheSession(t *testing.T) {
	db := pgtest.Database(t, pgtest.Shop)
	got, result := checked(t, `SELECT * FROM busy_report;
		SELECT customer_count();
		BEGIN; SET search_path = other; SELECT customer_count(); ROLLBACK;
		PREPARE p AS SELECT customer_count(); EXECUTE p;
		SELECT set_config('search_path', 'other', false); EXECUTE p;
		DELETE FROM notes`, "--upstream", db.URL)
	const want = "1 write, 2 read, 3 session, 3 session, 3 write, 3 session, 4 session, 4 read, 5 session, 5 write, 6 write"
	if got != want || !strings.Contains(result.Stdout, "take_lock()") {
		t.Errorf("%s\n%s", got, result)
	}
	if notes := db.Value(t, "SELECT count(*) FROM notes"); notes != "2" {
		t.Errorf("%s notes are left", notes)
	}
}

func TestCheckListsWhatTheCatalogHolds(t *testing.T) {
	db := pgtest.Database(t, pgtest.Shop,
		"CREATE FOREIGN DATA WRAPPER w; CREATE SERVER s FOREIGN DATA WRAPPER w; CREATE FOREIGN TABLE far (n int) SERVER s")
	result := runPgjudge(t, "", "check", "--catalog", "--upstream", db.URLAs("reader"))
	for _, want := range []string{"write: view public.busy_report", "unproven: function public.edit_distance", "trusted: foreign table public.far"} {
		if !strings.Contains(result.Stdout, want) {
			t.Errorf("no %q in %s", want, result)
		}
	}
	if result.Status != 0 || strings.Contains(result.Stdout, "headline") {
		t.Error(result)
	}
}

func TestCheckNamesBadInputInOneLine(t *testing.T) {
	for want, args := range map[string][]string{
		"missing.sql":                  {"missing.sql"},
		"line 2: byte 0xeb":            {tempFile(t, "a.sql", "\nSELECT 'Zo\xeb'")},
		"--catalog needs --upstream":   {"--catalog"},
		"cannot connect to --upstream": {"--upstream", strings.Replace(pgtest.Database(t).URLAs("nobody"), "nobody", "nobody:hunter2", 1)},
	} {
		result := runPgjudge(t, "", append([]string{"check"}, args...)...)
		if result.Status != 1 || !strings.Contains(result.Stderr, want) || strings.Count(result.Stderr, "\n") != 1 || strings.Contains(result.Stderr, "hunter2") {
			t.Errorf("want %q: %s", want, result)
		}
	}
}
