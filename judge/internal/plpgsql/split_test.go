package plpgsql

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestPieces(t *testing.T) {
	for body, want := range map[string]string{
		"#variable_conflict use_column <<top>> BEGIN NULL; END top":            "",
		"DECLARE r record := ROW(f()); BEGIN END;":                             "SELECT CAST(NULL AS record) | SELECT ROW(f())",
		`DECLARE n CONSTANT numeric(9, 2) COLLATE "C" NOT NULL=-1; BEGIN END`:  "SELECT CAST(NULL AS numeric(9, 2)) | SELECT -1",
		"DECLARE a s.t%ROWTYPE; b s.t.c%TYPE[]; c b%type; BEGIN END":           "SELECT s.t | SELECT s.t",
		"DECLARE c NO SCROLL CURSOR (n int) IS TABLE t; BEGIN END":             "SELECT CAST(NULL AS int) | TABLE t",
		"BEGIN perform.a[f():g()].b:=-h(); END":                                "SELECT (NULL)[f():g()] | SELECT -h()",
		"BEGIN FOR i IN 1..f() BY 2 LOOP END LOOP; END":                        "SELECT 1 | SELECT f() | SELECT 2",
		"BEGIN FOR r IN c(a := f(), b => 2) LOOP END LOOP; END":                "SELECT f() | SELECT 2 | SELECT c",
		"BEGIN FOR a, b IN VALUES (1, 2) LOOP END LOOP; END":                   "VALUES (1, 2)",
		"BEGIN FOR a IN EXPLAIN (ANALYZE) TABLE t LOOP END LOOP; END":          "EXPLAIN (ANALYZE) TABLE t",
		"BEGIN FOREACH a SLICE 1 IN ARRAY f() LOOP END LOOP; END":              "SELECT f()",
		"BEGIN SELECT INTO STRICT a, b.c f(), 2 FROM t; END":                   "SELECT f(), 2 FROM t",
		"BEGIN INSERT INTO t VALUES (1) RETURNING n INTO a; END":               "INSERT INTO t VALUES (1) RETURNING n ",
		"BEGIN EXECUTE q USING f(), 2 INTO a; END":                             "SELECT f(), 2 | SELECT q",
		"BEGIN IF (CASE WHEN a THEN b END) THEN ELSIF r.then THEN END IF; END": "SELECT (CASE WHEN a THEN b END) | SELECT r.then",
		"BEGIN RAISE WARNING 'a;%', f() USING HINT = g(), DETAIL := 'b'; END":  "SELECT 'a;%', f() | SELECT g() | SELECT 'b'",
		"BEGIN EXCEPTION WHEN SQLSTATE '22012' OR others THEN RAISE; END":      "SELECT sqlstate",
		"BEGIN PERFORM =@ a; a=-1; a:=@ 2; END":                                "SELECT =@ a | SELECT -1 | SELECT @ 2",
		"BEGIN RETURN /* ; */ f() -- ;\n + 1; RETURN QUERY TABLE t; END":       "SELECT f() -- ;\n + 1 | TABLE t",
	} {
		block, err := Split(body)
		var got []string
		for _, piece := range block.Pieces {
			got = append(got, piece.SQL)
		}
		if err != nil || strings.Join(got, " | ") != want {
			t.Errorf("%s\ngot  %q, %v\nwant %q", body, got, err, want)
		}
	}
}

func TestWhatIsNotUnderstoodIsAnError(t *testing.T) {
	for _, body := range []string{"BEGIN\nCLOSE f(); END", "BEGIN\nIF a; END", "BEGIN\nEND f()", "BEGIN\nGET DIAGNOSTICS a = f(); END"} {
		if _, err := Split(body); err == nil || !strings.Contains(err.Error(), "line 2") {
			t.Errorf("%q: got %v", body, err)
		}
	}
}

var printable = regexp.MustCompile(`^[ -~]*$`)

// FuzzSplit checks that Split survives any text, and keeps a call that is put in an expression.
func FuzzSplit(f *testing.F) {
	f.Add("DECLARE c CURSOR (a int) FOR TABLE t; r t.c%TYPE := 1; BEGIN OPEN c(1); FETCH NEXT FROM c INTO a[1];")
	f.Add("<<a>> BEGIN FOR i IN 1..2 LOOP EXECUTE a INTO b USING c; END LOOP; CASE a WHEN 1 THEN RAISE 'a' USING HINT = 1; END CASE;")
	f.Fuzz(func(t *testing.T, start string) {
		source := start + "; PERFORM marker();"
		block, err := Split(source)
		tokens := scan(source)
		isCode := printable.MatchString(start) && tokens.is(len(tokens)-4, "marker") && !tokens.is(0, "#")
		if err == nil && isCode && !slices.ContainsFunc(block.Pieces, func(p Piece) bool { return strings.Contains(p.SQL, "marker()") }) {
			t.Errorf("the call was dropped from %q", source)
		}
	})
}
