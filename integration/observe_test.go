package integration

import (
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgjudge/pgjudge/internal/pgtest"
)

func TestObserveModeForwardsAndLogs(t *testing.T) {
	t.Parallel()
	db := pgtest.Database(t, pgtest.Shop)
	p := startProxy(t, db, "--mode", "observe")
	c := dialRaw(t, p.URL)
	c.value("INSERT INTO notes VALUES (3, 'a private remark')")
	wantCode(t, c.batch(extendedQuery("DELETE FROM notes WHERE id = $1", "1")...), "")
	c.value("DO 'BEGIN EXECUTE ''PREPARE unseen AS SELECT 7''; END'")
	wantEqual(t, "a statement prepared out of sight", strings.Join(c.batch(bindText("unseen"), &pgproto3.Execute{}).Rows, ""), "7")
	wantCode(t, c.run("SELECT FROM FROM"), "42601")
	wantEqual(t, "notes", db.Value(t, "SELECT string_agg(id::text, ',' ORDER BY id) FROM notes"), "2,3")

	awaitLog(t, p, "DELETE FROM notes")
	wantText(t, p.Log(), "block mode would refuse", "INSERT INTO notes")
	if strings.Contains(p.Log(), "private remark") {
		t.Error("a literal reached the log")
	}
}

func TestAuditKeepsBoundValuesWhenAskedTo(t *testing.T) {
	t.Parallel()
	file := tempFile(t, "audit.jsonl", "")
	c := dialRaw(t, startConfigured(t, pgtest.Database(t), "audit_literals: true", "--audit", file).URL)
	wantCode(t, c.batch(&pgproto3.Parse{Query: "SELECT $1::text, $2::int2, $3::text"},
		&pgproto3.Bind{Parameters: [][]byte{[]byte("é"), {0, 7}, nil}, ParameterFormatCodes: []int16{0, 1, 0}}, &pgproto3.Execute{}), "")
	eventually(t, "the record", func() bool {
		records, err := os.ReadFile(file)
		return err == nil && strings.Contains(string(records), `"params":["é","\\x0007",null]`)
	})
}

func TestObserveModeCopiesInLikePostgreSQL(t *testing.T) {
	t.Parallel()
	const copyIn = "COPY notes FROM STDIN"
	data := func(row string) pgproto3.FrontendMessage { return &pgproto3.CopyData{Data: []byte(row)} }
	sync, done := &pgproto3.Sync{}, &pgproto3.CopyDone{}
	large := data("8\t" + strings.Repeat("x", 1<<20) + "\n")
	proxiedDB, directDB := pgtest.Database(t, pgtest.Shop), pgtest.Database(t, pgtest.Shop)
	proxied, direct := dialRaw(t, startProxy(t, proxiedDB, "--mode", "observe").URL), dialRaw(t, directDB.URL)
	for name, messages := range map[string]clientMessages{
		"simple":           {&pgproto3.Query{String: copyIn}, data("3\ta\n"), large, done},
		"two in a string":  {&pgproto3.Query{String: copyIn + ";" + copyIn}, data("4\ta\n"), done, data("5\tb\n"), done},
		"as libpq does it": append(extendedQuery(copyIn), sync, data("6\ta\n"), &pgproto3.Flush{}, done, sync),
		"given up":         append(extendedQuery(copyIn), sync, data("7\ta\n"), &pgproto3.CopyFail{Message: "no"}, sync),
		"bad data":         {&pgproto3.Query{String: copyIn}, data("x\ty\n"), large, done},
		"bad and extended": append(extendedQuery(copyIn), sync, data("x\ty\n"), large, done, sync),
		"no such table":    {&pgproto3.Query{String: "COPY nowhere FROM STDIN"}, data("1\n"), done},
	} {
		steps := []step{func(bool) clientMessages { return messages }}
		wantEqual(t, name, describeReplies(playSteps(proxied, steps, false)), describeReplies(playSteps(direct, steps, true)))
	}
	wantEqual(t, "notes", proxiedDB.Value(t, "SELECT string_agg(id::text, ',' ORDER BY id) FROM notes"), "1,2,3,4,5,6,8")
}
