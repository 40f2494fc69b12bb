//go:build shared

package evidence

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pgjudge/pgjudge/internal/pgtest"
	"github.com/pgjudge/pgjudge/judge"
)

type statement struct {
	File string
	Line int
	SQL  string
}

func (s statement) String() string {
	return fmt.Sprintf("%s:%d: %.300s", s.File, s.Line, strings.Join(strings.Fields(s.SQL), " "))
}

// TestRegress judges each statement of the suite, then runs it and watches the
// server. REGRESS_FILES, a regular expression, picks some of the files.
func TestRegress(t *testing.T) {
	server := pgtest.Start(t, pgtest.Options{Settings: map[string]string{
		"autovacuum": "off", "jit": "off", "statement_timeout": "20s", "log_min_error_statement": "panic",
	}})
	db := server.Database(t, watchFunctions)
	if version := db.Value(t, "SHOW server_version_num"); version < "170000" {
		t.Fatalf("the suite needs PostgreSQL 17 or later, and PGBIN gives %s", version)
	}
	j, err := judge.New(judge.Options{Upstream: db.URL})
	if err != nil {
		t.Fatal(err)
	}
	defer j.Close()

	order, suite := readSuite(t)
	chosen := regexp.MustCompile(os.Getenv("REGRESS_FILES"))
	counts := tally{}
	for _, file := range order {
		if !chosen.MatchString(file) {
			continue
		}
		r := &replay{client: connect(t, db, j), counts: counts, stale: true}
		for _, s := range suite[file] {
			r.step(s)
		}
		r.close()
	}

	for _, name := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%6d %s", counts[name], name)
	}
	if counts[harmless] == 0 || counts[refusedChanges] == 0 {
		t.Error("the watcher does not tell changes from reads")
	}
	// Two rules refuse statements whatever they turn out to do. The rest is the analysis falling short.
	if rest := counts[harmlessRefused] - counts[byRuleSecret] - counts[byRuleCallersText]; rest*100 >= counts[harmless] {
		t.Errorf("%d of %d harmless SELECTs were refused outside the two rules, which is not under 1%%", rest, counts[harmless])
	}
}

func readSuite(t *testing.T) (order []string, suite map[string][]statement) {
	t.Helper()
	folder := filepath.Join(cmp.Or(os.Getenv("SHARED"), "../../../shared"), "data", "regress")
	names, err := os.ReadFile(filepath.Join(folder, "order.txt"))
	if err != nil {
		t.Fatalf("%v; set SHARED to the folder that holds data/regress", err)
	}
	file, err := os.Open(filepath.Join(folder, "statements.jsonl.gz"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	suite = map[string][]statement{}
	for decoder := json.NewDecoder(unzipped); decoder.More(); {
		var s statement
		if err := decoder.Decode(&s); err != nil {
			t.Fatal(err)
		}
		suite[s.File] = append(suite[s.File], s)
	}
	return strings.Fields(string(names)), suite
}

// tally counts statements by what became of them.
type tally map[string]int

const (
	inSuite           = "statements"
	notJudged         = "statements: not judged, after an error or DDL in an open transaction"
	judged            = "statements: judged"
	leavesScratch     = "statements: judged, refused and not run, as they name a file, a program or another host"
	passed            = "passed"
	passedAskedXID    = "passed: only asked for a transaction id"
	passedPlanning    = "passed: EXPLAIN that only took the table locks of planning a write"
	passedLargeObject = "passed: only took the lock of reading a large object"
	passedChanges     = "passed: CHANGED STATE"
	refusedChanges    = "refused and seen to change state"
	temporary         = "refused SELECTs set aside, as they reach the session's temporary objects"
	harmless          = "harmless SELECTs"
	harmlessRefused   = "harmless SELECTs: refused"

	byRuleSecret      = harmlessRefused + " by rule, for reading secrets or server files"
	byRuleCallersText = harmlessRefused + " by rule, for a function that runs its caller's text"
)
