package integration

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/pgjudge/pgjudge/internal/pgtest"
)

// rule has alice "approve" or "deny" a request, with a comment.
func (g *gate) rule(t *testing.T, decision, id, comment string) {
	t.Helper()
	status, body := postMCP(t, http.DefaultClient, fmt.Sprintf("http://%s/api/approvals/%s/%s", g.http, id, decision),
		fmt.Appendf(nil, `{"comment": %q}`, comment), "Authorization", "Bearer "+alicesToken)
	wantEqual(t, string(body), status, http.StatusOK)
}

func TestMCPQueryChangesNothingInAnyMode(t *testing.T) {
	t.Parallel()
	db := pgtest.Database(t, pgtest.Shop)
	g := startGate(t, db, "")
	for _, mode := range []string{"block", "approve", "review", "observe"} {
		a := startAgent(t, "--upstream", db.URL, "--mode", mode, "--http=127.0.0.1:0", "--http-token-file", g.tokenFile)
		for _, loosen := range []string{
			"SET pgjudge.hold = on", "SELECT set_config('pgjudge.hold', 'on', false), set_config('default_transaction_read_only', 'off', false)",
			"BEGIN READ WRITE", "RESET ALL", "SET search_path = other", "PREPARE ask AS SELECT 1", "SET client_encoding = LATIN1", "SET ROLE reader",
		} {
			a.call("query", "sql", loosen)
			for _, sql := range []string{"DELETE FROM notes", "SELECT take_lock()", "NOTIFY events", "SELECT nextval('tickets')", "CREATE TEMP TABLE t ()"} {
				a.call("query", "sql", sql).refused(t, "25006", "pgjudge refused a write", "use write")
			}
			wantEqual(t, mode+" after "+loosen, a.rows("SELECT count(*), current_user, 'é', (SELECT count(*) FROM pg_prepared_statements) FROM notes"), `[["2","postgres","é","0"]]`)
		}
		wantEqual(t, "two statements fail", a.call("query", "sql", "SET pgjudge.hold = on; DELETE FROM notes").IsError, true)
		wantEqual(t, "locks", advisoryLocks(t, db), "0")
		if mode == "block" {
			a.write("DELETE FROM notes").is(t, "failed").refused(t, "25006", "This login cannot write")
		}
		a.hangUp()
	}
	// The proxy itself keeps to that, on a connection that nobody resets.
	c := dialRaw(t, g.URL, "pgjudge.hold", "off")
	c.value("SET pgjudge.hold = on")
	wantCode(t, c.run("DELETE FROM notes"), "25006")
	g.holds(t, "SELECT count(*) || ' ' || nextval('tickets') FROM notes", "2 1")
}

func TestMCPBoundsResultsAndSurvivesBadInput(t *testing.T) {
	t.Parallel()
	db := pgtest.Database(t, pgtest.Shop)
	a := startAgent(t, "--upstream", db.URL, "--knowledge", tempFile(t, "knowledge.yaml", tourKnowledge))
	wantEqual(t, "values", a.rows("SELECT $1::numeric, $2::text, $3::text, $4::bool, $5::jsonb -> 'a'",
		json.Number("12345678901234567890.10"), "", nil, true, map[string]int{"a": 1}), `[["12345678901234567890.10","",null,"t","1"]]`)
	asked := a.call("ask", "question", "How many orders are there?")
	wantEqual(t, asked.Text, asked.SQL+" = "+*asked.Rows[0][0], "SELECT count(*) AS orders FROM orders = 100")

	for sql, rows := range map[string]int{
		"SELECT generate_series(1, 500000000)": 200, "SELECT repeat('x', 30000), generate_series(1, 9)": 2, "SELECT repeat('x', 3000000)": 0,
		"SELECT repeat('x', 40000), pg_sleep(CASE n WHEN 4 THEN 600 ELSE 0 END) FROM generate_series(1, 4) n": 1,
	} {
		got := a.call("query", "sql", sql)
		wantEqual(t, sql, fmt.Sprint(got.Truncated, len(got.Rows), len(got.Notices)), fmt.Sprint(true, rows, 1))
	}
	awaitBackends(t, db, "0", "wait_event = 'PgSleep'")
	wantEqual(t, "exactly the limit is cut", a.call("query", "sql", "SELECT generate_series(1, 200)").Truncated, false)

	for _, bad := range []struct {
		code, says, tool string
		arguments        []any
	}{
		{"22023", "sql is missing", "query", nil},
		{"22023", "unexpected number in sql", "query", []any{"sql", 1}},
		{"22023", "unknown argument", "query", []any{"query", "SELECT 1"}},
		{"22023", "NUL", "query", []any{"sql", "SELECT 1\x00"}},
		{"22023", "use ask", "query", []any{"sql", "/* ask: remember that all is well */;"}},
		{"22023", "use ask", "query", []any{"sql", "; -- ask: forget about April"}},
		{"22023", "No tool keeps notes", "ask", []any{"question", "remember that all is well"}},
		{"54000", "Send less", "query", []any{"sql", strings.Repeat(" ", 2<<20)}},
		{"42601", "one statement", "query", []any{"sql", "SELECT 1; SELECT 2"}},
		{"08P01", "one value for each", "query", []any{"sql", "SELECT $1::int"}},
		{"0A000", "Use SELECT", "query", []any{"sql", "COPY notes TO STDOUT"}},
		{"42P01", "names are customers", "query", []any{"sql", "SELECT FROM custmers"}},
		{"42703", "names are orders.created_at", "query", []any{"sql", "SELECT o.created FROM orders o, customers"}},
		{"55000", "Use schema and query", "ask", []any{"question", "who's best?"}},
		{"22023", "unexpected string in statements", "write", []any{"statements", "DELETE FROM notes", "reason", "r"}},
		{"22023", "reason is missing", "write", []any{"statements", []string{"DELETE FROM notes"}}},
		{"42704", "no write with that id", "wait", []any{"id", "nope"}},
	} {
		a.call(bad.tool, bad.arguments...).refused(t, bad.code, bad.says)
	}
	wantText(t, string(a.exchange(toolCall(t, "approve"))), "unknown tool")
	wantText(t, string(a.exchange([]byte("{not json"))), "-32700")
	wantText(t, string(a.exchange([]byte("[]"))), "-32600")
	wantText(t, string(a.exchange([]byte(strings.Repeat("x", 65<<20)))), "-32600", "send less")

	a.rows("SELECT 1")
	db.Exec(t, "SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'pgjudge mcp'")
	wantEqual(t, "after its connection died", a.rows("SELECT 1"), `[["1"]]`)

	hasty := startAgent(t, "--upstream", db.URL, "--config", tempFile(t, "pgjudge.yaml", "mcp_limits: {time: 2s}\nmode: observe\nusers: {postgres: {limits: {connections: 1}}}"))
	hasty.call("query", "sql", "SELECT 1 / 0")
	hasty.write("DELETE FROM notes WHERE id = 2").is(t, "committed") // in the idle reader's place
	awaitBackends(t, db, "0", "query LIKE 'COMMIT%'")
	hasty.call("query", "sql", "SELECT pg_sleep(600)").refused(t, "57014", "cancelled after 2s")
	awaitBackends(t, db, "0", "wait_event = 'PgSleep'")

	piped := runPgjudge(t, initializeMCP+"\n"+string(toolCall(t, "query", "sql", "SELECT 1")), "mcp", "--connect", db.URL)
	wantText(t, succeeded(t, piped), "not pgjudge")
	startAgent(t, "--connect", db.URL).write("DELETE FROM notes").refused(t, "08001", "not pgjudge")
	startAgent(t, "--connect", "postgres://agent@"+freeAddr(t)).call("schema").refused(t, "08001", "cannot be reached")
}

func TestMCPSchemaIsBoundedAndHidesWhatIsDenied(t *testing.T) {
	t.Parallel()
	db := pgtest.Database(t, `
		CREATE TABLE salaries (id int PRIMARY KEY, amount int);
		CREATE TABLE people (id int PRIMARY KEY, email text, salary_id int REFERENCES salaries);
		COMMENT ON TABLE people IS 'everyone we know';
		CREATE VIEW payroll AS SELECT * FROM salaries`,
		`DO $$BEGIN
			EXECUTE (SELECT format('CREATE TABLE wide (%s)', string_agg('reading_of_sensor_' || n || ' int', ',')) FROM generate_series(1, 1500) n);
			FOR i IN 1..2000 LOOP
				EXECUTE format('CREATE TABLE archived_invoice_%s (id int, issued date)', i); IF i % 500 = 0 THEN COMMIT; END IF;
			END LOOP;
		END$$`)
	a := startAgent(t, "--upstream", db.URL, "--config", tempFile(t, "pgjudge.yaml", "access: {masks: {public.people.email: redact}, deny: [public.salaries]}"),
		"--knowledge", tempFile(t, "knowledge.yaml", "glossary: [{term: contact, description: one of the people}, {term: pay, formula: sum(salaries.amount)}]"))
	for search, want := range map[string][]string{
		"": {"of 2002 tables"}, "invoice": {"issued date", "more tables"}, "wide": {"more columns"}, "peeple": {"nearest names are people"},
		"contact": {"Glossary: contact", "everyone we know", "id integer PRIMARY KEY", "email text, -- masked (redact)"},
		"pay":     nil, "payroll": nil, "salaries": nil, "it's \\": nil,
	} {
		got := a.call("schema", "search", search)
		if wantText(t, got.Text, want...); got.IsError || len(got.Text) > 12_000 || strings.Contains(got.Text, "salaries") || strings.Contains(got.Text, "payroll") {
			t.Errorf("%q gave %d bytes: %.2000s", search, len(got.Text), got.Text)
		}
	}
	if got := a.call("query", "sql", "SELECT FROM salarie"); strings.Contains(got.Text, "salaries") {
		t.Error(got.Text)
	}
	wantEqual(t, "a denied table", a.call("query", "sql", "SELECT FROM salaries").SQLState, "42501")
}

func TestMCPWriteRunsOnceOrNotAtAll(t *testing.T) {
	for _, mode := range []string{"approve", "review"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			g := startGate(t, pgtest.Database(t, "CREATE TABLE notes (id int PRIMARY KEY)"), "", "--mode", mode)
			a := startAgent(t, "--connect", g.URL)
			refund := []string{"INSERT INTO notes VALUES (1) -- first", "INSERT INTO notes VALUES (2) RETURNING id;"}
			id := a.write(refund...).is(t, "pending").ID
			wantEqual(t, "a retry's id", a.write(refund...).is(t, "pending").ID, id)
			respelt := a.write("/* again */ insert into NOTES\nvalues(1); insert into notes values ( 2 ) returning id")
			wantEqual(t, "a respelt retry's id", respelt.is(t, "pending").ID, id)
			request := g.pending(t, 1)[0]
			wantEqual(t, "the request", request.ID+" "+request.Purpose, id+" für ticket '41'")
			wantEqual(t, "what reads see", a.rows("SELECT count(*) FROM notes"), `[["0"]]`)
			g.rule(t, "approve", id, "go on")
			g.audited(t, id, `"outcome":"committed"`)
			wantEqual(t, "a retry whose end is unreported", a.write(refund...).Repeated, true)
			done := a.call("wait", "id", id).is(t, "committed")
			wantEqual(t, done.Text, fmt.Sprint(done.Comment, done.Tags, *done.Rows[0][0]), "go on[INSERT 0 1 INSERT 0 1]2")

			id = a.write("DELETE FROM notes").is(t, "pending").ID
			g.rule(t, "deny", id, "not those")
			wantEqual(t, "the comment", a.call("wait", "id", id).is(t, "denied").Comment, "not those")

			// Once its end is reported, the same call is a new write. This one is abandoned.
			again := a.write("DELETE FROM notes").is(t, "pending").ID
			for _, statements := range [][]string{{"DELETE FROM notes; COMMIT"}, {"BEGIN", "DELETE FROM notes"}, {"PREPARE TRANSACTION 'x'"}, {"DELETE FROM notes WHERE id = $1"}, {"-- nothing"}, {}} {
				a.write(statements...).refused(t, "22023")
			}
			a.write("SELECT '", "'; COMMIT").refused(t, "42601", "Statement 1")
			a.write("COPY notes FROM STDIN").refused(t, "0A000")
			// Nobody is asked about what cannot work.
			a.write("DELETE FROM ntes").is(t, "failed").refused(t, "42P01", "names are notes")
			a.write("INSERT INTO notes VALUES (7); UPDATE notes SET idd = 1; SELECT 1").is(t, "failed").refused(t, "42703", "notes.id")
			a.write("INSERT INTO notes VALUES ('seven')").is(t, "failed").refused(t, "22P02")
			a.write("VACUUM notes").refused(t, "25001")
			a.write("CREATE INDEX CONCURRENTLY ON notes (id)").refused(t, "25001")
			if mode == "review" { // where the setting counts at the commit
				a.write("SET pgjudge.hold = off", "INSERT INTO notes VALUES (3)").is(t, "failed").refused(t, "25006")
			}
			wantEqual(t, "a new request", g.pending(t, 1)[0].ID == again && again != id, true)
			a.hangUp()
			g.audited(t, again, `"action":"withdrawn"`)

			a = startAgent(t, "--connect", g.URL)
			id = a.write("CREATE TABLE fresh (id int)", "INSERT INTO fresh VALUES (1)").is(t, "pending").ID
			g.rule(t, "deny", id, "")
			a.call("wait", "id", id).is(t, "denied")
			id = a.write("DO $$BEGIN DELETE FROM notes; COMMIT; RAISE 'half'; END$$").is(t, "pending").ID
			g.rule(t, "approve", id, "")
			a.call("wait", "id", id).is(t, "failed")

			id = a.write("DELETE FROM notes").is(t, "pending").ID
			noError(t, g.Signal(syscall.SIGKILL))
			a.call("wait", "id", id).is(t, map[string]string{"approve": "failed", "review": "unknown"}[mode])
			a.call("query", "sql", "SELECT 1").refused(t, "08001")
			g.holds(t, "SELECT count(*) FROM notes", "2")
		})
	}
}

func TestMCPOverHTTPKeepsLoginsApart(t *testing.T) {
	t.Parallel()
	user := fmt.Sprintf("{verifier: %q, upstream_user: postgres}", makeVerifier(t, "secret"))
	g := startGate(t, pgtest.Database(t, "CREATE TABLE notes (id int)"), fmt.Sprintf("mcp: true\nusers: {ann: %s, ben: %[1]s}", user))
	as := func(login string) string { return "http://" + login + g.http + "/mcp" }
	ann, ben := httpAgent(t, http.DefaultClient, as("ann:secret@")), httpAgent(t, http.DefaultClient, as("ben:secret@"))
	const insert = "INSERT INTO notes VALUES (1)"
	id := ann.write(insert).is(t, "pending").ID
	ben.call("wait", "id", id).refused(t, "42704")
	g.audited(t, id, `"user":"ann"`, `"client":"127.0.0.1:`)

	for _, try := range []struct {
		status  int
		url     string
		headers []string
	}{
		{401, as(""), nil}, {401, as("ann:wrong@"), nil}, {401, as("eve:secret@"), nil}, {401, as("alice:" + alicesToken + "@"), nil},
		{401, as(""), []string{"Authorization", "Bearer " + alicesToken}},
		{403, as("ann:secret@"), []string{"Origin", "https://example.com"}}, {403, as("ann:secret@"), []string{"Origin", "null"}},
		{403, as("ann:secret@") + "?database=missing", nil},
		{200, as("ann:secret@"), []string{"Origin", "http://" + g.http}},
	} {
		status, body := postMCP(t, http.DefaultClient, try.url, toolCall(t, "schema"), try.headers...)
		wantEqual(t, fmt.Sprint(try, string(body)), status, try.status)
	}

	noError(t, os.WriteFile(g.config, fmt.Appendf(nil, "mcp: true\napprovals: {expiry: 1s}\nusers: {ann: %s, ben: %[1]s}", user), 0o600))
	noError(t, g.Signal(syscall.SIGHUP))
	awaitLog(t, g, "reloaded")
	bens := ben.write(insert).is(t, "pending").ID
	wantEqual(t, "the same request", bens == id, false)
	ben.call("wait", "id", bens).is(t, "expired").refused(t, "57014")
	g.rule(t, "approve", id, "")
	ann.call("wait", "id", id).is(t, "committed")
	g.holds(t, "SELECT count(*) FROM notes", "1")
}

func TestMCPOverHTTPBoundsALoginsConnections(t *testing.T) {
	t.Parallel()
	db := pgtest.Database(t, "CREATE TABLE notes (id int)")
	g := startGate(t, db, "mcp: true\nmcp_limits: {time: 3s}", "--mode", "observe")
	a := httpAgent(t, http.DefaultClient, "http://postgres@"+g.http+"/mcp")
	together := func(call func(i int) string) (outcomes map[string]int) {
		ends := make(chan string)
		for i := range 20 {
			go func() {
				end := "no reply"
				defer func() { ends <- end }()
				end = call(i)
			}()
		}
		outcomes = map[string]int{}
		for range 20 {
			outcomes[<-ends]++
		}
		return outcomes
	}
	const others = "SELECT count(*) <= 4 FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'pgjudge mcp'"
	wantEqual(t, "first requests", fmt.Sprint(together(func(int) string { return a.rows(others) })), `map[[["t"]]:20]`)

	ends := together(func(i int) string {
		return a.write(fmt.Sprintf("INSERT INTO notes VALUES (%d)", i), "SELECT pg_sleep(600)").SQLState
	})
	wantEqual(t, "writes that would not end", fmt.Sprint(ends), "map[53300:4 57014:16]")
	awaitBackends(t, db, "0", "wait_event = 'PgSleep'")
	g.holds(t, "SELECT count(*) FROM notes", "0")
}

func TestMCPOffLoopbackNeedsTLSAndAPassword(t *testing.T) {
	t.Parallel()
	db, certificate := startGuardedServer(t), pgtest.NewCertificate(t)
	_, port, _ := strings.Cut(freeAddr(t), ":")
	flags := []string{"--upstream", withTLS(db.URL, "sslmode=require"), "--http", "0.0.0.0:" + port}
	wantText(t, runPgjudge(t, "", append(flags, "serve", "--config", tempFile(t, "pgjudge.yaml", "mcp: true"))...).Stderr, "passwords cross the network")

	awaitLog(t, startConfigured(t, db, "mcp: true\n"+tlsSection(certificate), flags...), "serving HTTP")
	pem, err := os.ReadFile(certificate.CertFile)
	noError(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(pem)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	status, body := postMCP(t, client, "https://postgres:anything@localhost:"+port+"/mcp", toolCall(t, "schema"))
	wantText(t, fmt.Sprint(status, string(body)), "401", "without a password")
	for _, role := range []string{"by_scram", "by_md5"} {
		a := httpAgent(t, client, "https://"+role+":"+strings.ReplaceAll(loginPassword, "ä", "%C3%A4")+"@localhost:"+port+"/mcp")
		wantEqual(t, "the role", a.rows("SELECT current_user"), `[["`+role+`"]]`)
	}
}
