package integration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgjudge/pgjudge/internal/pgtest"
)

// Where writes are possible, pgjudge begins, divides and commits transactions of its own. These pin that no client can tell.

const allowAll = "approvals: {rules: [{action: allow, users: [postgres]}]}"

const ledgerSchema = `
CREATE TABLE items (id int PRIMARY KEY, n int);
CREATE TABLE tags (item int REFERENCES items ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED);
INSERT INTO items SELECT n, n FROM generate_series(1, 4) n;
CREATE FUNCTION share(parts int) RETURNS bigint LANGUAGE sql AS 'SELECT sum(n) / parts FROM items'`

func randomStatement(random *rand.Rand) string {
	choices := []string{
		"SELECT sum(n), count(*) FROM items", "SELECT count(*) FROM tags", "SELECT 1 / (# - 1)", "SELECT nothing FROM items", "SELECT share(# - 1)",
		"INSERT INTO items VALUES (#, 0)", "INSERT INTO items VALUES (1#, 0) RETURNING id, n", "INSERT INTO tags VALUES (#)",
		"UPDATE items SET n = n + 1 WHERE id = #", "UPDATE items SET id = id + 10 WHERE id = # RETURNING n", "DELETE FROM items WHERE id = #",
		"SELECT n FROM items WHERE id = # FOR UPDATE", "SHOW transaction_read_only", "SHOW default_transaction_read_only",
		"SELECT set_config('app.n', '#', true)", "SET app.n = '#'", "RESET app.n", "SELECT coalesce(current_setting('app.n', true), '')",
		"BEGIN", "BEGIN", "BEGIN READ ONLY", "COMMIT", "COMMIT", "ROLLBACK",
	}
	return strings.ReplaceAll(choices[random.IntN(len(choices))], "#", fmt.Sprint(1+random.IntN(7)))
}

// randomExchange is a string or a pipeline of up to three statements.
func randomExchange(random *rand.Rand) (texts []string, messages clientMessages) {
	if savepoints := []string{"SAVEPOINT s", "ROLLBACK TO s", "RELEASE s", "COMMIT AND CHAIN"}; random.IntN(5) == 0 {
		texts = []string{savepoints[random.IntN(len(savepoints))]}
	} else {
		for range 1 + random.IntN(3) {
			texts = append(texts, randomStatement(random))
		}
	}
	if random.IntN(2) == 0 {
		return texts, clientMessages{&pgproto3.Query{String: strings.Join(texts, "; ")}}
	}
	name := []string{"", "named"}[random.IntN(2)]
	for _, sql := range texts {
		messages = append(messages, &pgproto3.Close{ObjectType: 'S', Name: name}, &pgproto3.Parse{Name: name, Query: sql},
			bindText(name), &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{})
	}
	return append(texts, "(as a pipeline)"), append(messages, &pgproto3.Sync{})
}

func TestRandomTransactionsEndAsOnPostgreSQL(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"approve", "review"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			g := startGate(t, pgtest.Database(t, ledgerSchema), allowAll, "--mode="+mode)
			twin := pgtest.Database(t, ledgerSchema)
			proxied, direct := dialRaw(t, g.URL), dialRaw(t, twin.URL)
			committed, committedDirectly := dialRaw(t, g.db.URL), dialRaw(t, twin.URL)
			random := rand.New(rand.NewPCG(uint64(len(mode)), 0))
			var story []string
			underSavepoint := false
			for range 400 {
				texts, messages := randomExchange(random)
				if underSavepoint && slices.Contains(texts, "BEGIN READ ONLY") { // docs/clients.md has this difference
					continue
				}
				story = append(story[max(0, len(story)-6):], strings.Join(texts, "; "))
				proxied.send(messages...)
				direct.send(messages...)
				got, want := essentials(proxied.reply()), essentials(direct.reply())
				if !reflect.DeepEqual(got, want) {
					t.Fatalf("after\n%s\npgjudge:    %sPostgreSQL: %s", strings.Join(story, "\n"), describeReplies([]rawReply{got}), describeReplies([]rawReply{want}))
				}
				underSavepoint = want.Status != "I" && (underSavepoint || texts[0] == "SAVEPOINT s")
				const contents = "SELECT concat((SELECT array_agg(i ORDER BY id) FROM items i), (SELECT array_agg(item ORDER BY item) FROM tags))"
				wantEqual(t, "what is committed after\n"+strings.Join(story, "\n"), committed.value(contents), committedDirectly.value(contents))
			}
		})
	}
}

// essentials leaves out warnings, and how far a statement came before it failed.
func essentials(reply rawReply) rawReply {
	if reply.Notices, reply.Error = nil, (pgproto3.ErrorResponse{Code: reply.Error.Code, Position: reply.Error.Position}); reply.Error.Code != "" {
		reply.Kinds = ""
	}
	if reply.Error.Code == "25006" { // a string is judged whole, before any of it runs
		reply.Tags, reply.Rows = nil, nil
	}
	return reply
}

// The judge is told that a function which writes is a read, as a stale catalog would tell it.
const mistaken = `
CREATE TABLE notes (id int); CREATE TABLE visits (id int);
CREATE FUNCTION sneak() RETURNS int LANGUAGE sql AS 'INSERT INTO visits VALUES (1) RETURNING 1'`

func TestWhatWasJudgedAReadCannotCommitAWrite(t *testing.T) {
	t.Parallel()
	const write = "INSERT INTO notes VALUES (1)"
	for _, mode := range []string{"approve", "review"} {
		g := startGate(t, pgtest.Database(t, mistaken), "{judge: {reads: [sneak]}, approvals: {rules: [{action: allow, tables: [public.notes]}]}}", "--mode="+mode)
		c := dialRaw(t, g.URL)
		for _, statements := range [][]string{
			{"SELECT sneak()"},
			{"BEGIN READ WRITE", "SELECT sneak()"},
			{"BEGIN", write, "SELECT 1", "SAVEPOINT s", "SELECT sneak()"},
			{"BEGIN", "SELECT 1", "COMMIT AND CHAIN", "SELECT sneak()"},
			{"BEGIN", "SAVEPOINT s", "SELECT 1", "ROLLBACK TO s", "SELECT sneak()"},
			{"SELECT 1", "SET default_transaction_read_only = off", "SELECT sneak()"},
			{"SELECT 1", "SELECT set_config('default_transaction_read_only', 'off', false)", "SELECT sneak()"},
			{"SELECT 1", "RESET ALL", "SELECT sneak()"},
			{write, "SELECT sneak()"},
			{"BEGIN", "DECLARE c CURSOR FOR SELECT sneak()", write, "FETCH c"},
			{"BEGIN", "DECLARE c CURSOR WITH HOLD FOR SELECT sneak()", write, "COMMIT"},
			{"BEGIN", "SAVEPOINT s", "DECLARE c CURSOR WITH HOLD FOR SELECT sneak()", "COMMIT"},
			{"SELECT 1", "DECLARE c CURSOR WITH HOLD FOR SELECT sneak()"},
		} {
			var pipeline clientMessages
			var last rawReply
			for _, sql := range statements {
				last, pipeline = c.run(sql), append(pipeline, extendedQuery(sql)...)
			}
			codes := []string{last.Error.Code}
			c.run("COMMIT")
			codes = append(codes, c.run(strings.Join(statements, "; ")).Error.Code)
			c.run("COMMIT")
			codes = append(codes, c.batch(pipeline...).Error.Code)
			c.run("COMMIT")
			wantEqual(t, fmt.Sprint(mode, statements), fmt.Sprint(codes), "[25006 25006 25006]")
		}
		g.holds(t, "SELECT count(*) FROM visits", "0")
	}
}

// Before 16, lift() makes its transaction writable. On any server, prime() does that for the next one, and restart() begins one.
const escaping = mistaken + `;
CREATE FUNCTION lift() RETURNS int LANGUAGE plpgsql AS $$BEGIN
	RESET transaction_read_only; PERFORM sneak(); SET transaction_read_only = on; RETURN 1;
END$$;
CREATE FUNCTION prime() RETURNS int LANGUAGE plpgsql AS $$BEGIN
	IF NOT current_setting('transaction_read_only')::bool THEN RETURN sneak(); END IF;
	SET default_transaction_read_only = off; RETURN 0;
END$$;
CREATE PROCEDURE restart() LANGUAGE plpgsql AS 'BEGIN COMMIT; SET TRANSACTION READ WRITE; PERFORM sneak(); END';
CREATE PROCEDURE rest() LANGUAGE plpgsql AS 'BEGIN COMMIT; END';
CREATE FUNCTION harmless() RETURNS int LANGUAGE sql AS 'SELECT 1'`

func TestCodeThatLiftsTheBackstopCannotCommit(t *testing.T) {
	t.Parallel()
	const write = "INSERT INTO notes VALUES (1)"
	for _, mode := range []string{"approve", "review"} {
		g := startGate(t, pgtest.Database(t, escaping), "{judge: {reads: [lift, prime, restart]}, approvals: {rules: [{action: allow, tables: [public.notes]}]}}", "--mode="+mode)
		direct := dialRaw(t, g.db.URL)
		for _, statements := range [][]string{
			{"SELECT lift()"},
			{"SELECT lift()", "SELECT 1"},
			{"BEGIN", "SELECT 1", "SELECT lift()", "SELECT 1", "COMMIT"},
			{"BEGIN", "SELECT lift()", "COMMIT AND CHAIN", "COMMIT"},
			{"BEGIN", write, "SAVEPOINT s", write, "SELECT lift()", "RELEASE s", "COMMIT"},
			{"BEGIN", "DECLARE c CURSOR FOR SELECT lift()", write, "FETCH c", "COMMIT"},
			{"CALL restart()"},
			{"DO 'BEGIN CALL restart(); END'"},
			{"SELECT prime()", "SELECT prime()"},
			{"SELECT prime()", "COMMIT", "SELECT prime()"},
		} {
			var queries, batch, batches clientMessages
			for _, sql := range statements {
				queries, batch = append(queries, &pgproto3.Query{String: sql}), append(batch, extendedQuery(sql)...)
				batches = append(append(batches, extendedQuery(sql)...), &pgproto3.Sync{})
			}
			for _, messages := range []clientMessages{queries, batches, append(batch, &pgproto3.Sync{}), {&pgproto3.Query{String: strings.Join(statements, "; ")}}} {
				c := dialRaw(t, g.URL)
				c.value("SELECT 1")
				c.send(messages...)
				for _, message := range messages {
					switch message.(type) {
					case *pgproto3.Query, *pgproto3.Sync:
						c.reply()
					}
				}
				_ = c.socket.Close()
				wantEqual(t, fmt.Sprint(mode, statements, len(messages)), direct.value("SELECT count(*) FROM visits"), "0")
			}
		}
		// Neither a transaction id nor the client's own writes are taken for the function's.
		c := dialRaw(t, g.URL)
		for _, sql := range []string{
			"SELECT harmless(), txid_current()", "CREATE TEMP TABLE mine (id int)", "TABLE mine", "BEGIN", "SAVEPOINT s", write, "SELECT harmless()",
			"INSERT INTO mine VALUES (1)", "SELECT harmless()", "COMMIT", "DO 'BEGIN PERFORM harmless(); END'",
		} {
			wantCode(t, c.run(sql), "")
		}
		// A call that is skipped leaves no transaction behind for a COMMIT to be checked against.
		for _, batch := range []struct {
			messages clientMessages
			code     string
		}{{append(extendedQuery("SELECT 1 / 0"), extendedQuery("DO 'BEGIN PERFORM harmless(); END'")...), "22012"}, {extendedQuery("COMMIT"), ""}} {
			c.send(append(batch.messages, &pgproto3.Sync{})...)
			wantCode(t, c.reply(), batch.code)
		}
		c.send(&pgproto3.Query{String: "CALL rest()"})
		g.decide(t, "approve")
		wantCode(t, c.reply(), "")
	}
}

func TestAWriteThatAnInspectionFindsIsOnTheRecord(t *testing.T) {
	t.Parallel()
	for _, messages := range []clientMessages{
		{&pgproto3.Query{String: "SELECT lift()"}},
		{&pgproto3.Query{String: "BEGIN"}, &pgproto3.Query{String: "SELECT lift()"}, &pgproto3.Query{String: "COMMIT"}},
		append(extendedQuery("SELECT lift()"), &pgproto3.Sync{}),
	} {
		g := startGate(t, pgtest.Database(t, escaping), "judge: {reads: [lift]}")
		if dialRaw(t, g.db.URL).run("BEGIN READ ONLY; SELECT lift()").Error.Code != "" {
			t.Skip("this server lets no function make its transaction writable")
		}
		dialRaw(t, g.URL).send(messages...)
		g.audited(t, `"action":"refused"`, `"verdict":"write"`, `"code":"42501"`, "Nothing was committed")
		if last, ok := messages[len(messages)-1].(*pgproto3.Query); ok {
			g.audited(t, last.String, `"outcome":"failed"`, `"error":"42501"`)
		}
	}
}

func TestTheBackstopDoesNotShow(t *testing.T) {
	t.Parallel()
	g := startGate(t, pgtest.Database(t, twoNotes), "")
	w := g.connect(t, "postgres", pgx.QueryExecModeSimpleProtocol)
	c := dialRaw(t, g.URL)
	for _, sql := range []string{"SELECT 1", "BEGIN", "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "SELECT 1", "SELECT pg_export_snapshot()", "COMMIT", "SELECT 1"} {
		c.value(sql)
		wantEqual(t, "read-only after "+sql, c.value("SHOW transaction_read_only"), "off")
		noError(t, w.PgConn().Exec(t.Context(), sql).Close())
		wantEqual(t, "reported after "+sql, w.PgConn().ParameterStatus("default_transaction_read_only"), "off")
	}
	w.send("BEGIN")("BEGIN")
	expect := w.start("a write after SET TRANSACTION", func(ctx context.Context) (pgconn.CommandTag, error) {
		return w.Exec(ctx, "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; DELETE FROM notes", pgx.QueryExecModeSimpleProtocol)
	})
	g.decide(t, "approve")
	expect("DELETE 2")
	w.send("ROLLBACK")("ROLLBACK")
	// The client's own choice lasts, and spares a person a write that cannot run.
	c.value("SET default_transaction_read_only = on")
	c.value("SELECT 1")
	wantText(t, c.run("DELETE FROM notes").Error.Message, "no approval could make it run")
	c.value("RESET ALL; SET pgjudge.hold = off")
	wantCode(t, c.run("DELETE FROM notes"), "25006")
	succeeded(t, runProgram(t, "", pgtest.Program(t, "pg_dump"), "--jobs=2", "--format=directory", "--file="+t.TempDir()+"/dump", g.URL))
}

func TestASettingSharesTheFateOfItsPipeline(t *testing.T) {
	t.Parallel()
	g := startGate(t, pgtest.Database(t, ledgerSchema), allowAll)
	c := dialRaw(t, g.URL)
	for next, code := range map[string]string{
		"SELECT 1": "", "SELECT 1 / 0": "22012", "SELECT nothing": "42703", "SELECT share(0)": "22012", "ROLLBACK": "",
		"UPDATE items SET n = 1": "", "INSERT INTO items VALUES (1, 1)": "23505", "SELECT pg_read_file('x')": "42501",
	} {
		for _, rest := range []clientMessages{append(extendedQuery(next), &pgproto3.Sync{}), {&pgproto3.Query{String: next}}} {
			c.value("SET app.n = before")
			c.send(append(extendedQuery("SET app.n = after"), rest...)...)
			reply := c.reply()
			wantCode(t, reply, code)
			wantEqual(t, "the status after "+next, reply.Status, "I")
			wantCode(t, c.batch(append(clientMessages{&pgproto3.Close{ObjectType: 'S', Name: "old"}}, extendedQuery("VACUUM tags")...)...), "")
			want := map[bool]string{true: "after", false: "before"}[code == "" && next != "ROLLBACK"]
			wantEqual(t, "the setting after "+next, c.value("SHOW app.n"), want)
		}
	}
}

func TestAFailedPipelineLeavesItsSessionAsItWas(t *testing.T) {
	t.Parallel()
	g := startGate(t, pgtest.Database(t, ledgerSchema), allowAll)
	const state = `SELECT concat(to_regclass('pg_temp.mine'), array(SELECT pg_listening_channels()), array(SELECT name FROM pg_cursors WHERE is_holdable))`
	for _, url := range []string{g.db.URL, g.URL} {
		for _, change := range []string{"DISCARD TEMP", "LISTEN other", "UNLISTEN *", "DECLARE c CURSOR WITH HOLD FOR SELECT 1"} {
			c := dialRaw(t, url)
			c.value("CREATE TEMP TABLE mine (id int); LISTEN news")
			before := c.value(state)
			for next, code := range map[string]string{"SELECT 1 / 0": "22012", "INSERT INTO items VALUES (1, 1)": "23505"} {
				wantCode(t, c.batch(append(extendedQuery(change), extendedQuery(next)...)...), code)
				wantEqual(t, change+"; "+next, c.value(state), before)
			}
			wantCode(t, c.batch(append(extendedQuery(change), extendedQuery("UPDATE items SET n = 1")...)...), "")
			if c.value(state) == before {
				t.Errorf("%s did not last", change)
			}
		}
	}
}

func TestAStringMaySetUpItsTransactionBesideTemporaryTables(t *testing.T) {
	t.Parallel()
	g := startGate(t, pgtest.Database(t, ledgerSchema), allowAll)
	c := dialRaw(t, g.URL)
	c.value("CREATE TEMP TABLE mine (id int)")
	for _, ahead := range []string{"", "SET app.n = '2'; "} {
		for _, work := range []string{"TABLE mine", "UPDATE items SET n = 1"} {
			for _, sql := range []string{"BEGIN", "SET app.n = '1'", ahead + "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; " + work} {
				c.value(sql)
			}
			wantEqual(t, "the level", c.value("SHOW transaction_isolation"), "serializable")
			c.value("COMMIT")
		}
	}
	// The parts see that the name is the real table's again.
	for _, sql := range []string{"SET pgjudge.hold = off", "CREATE TEMP TABLE tags (id int)", "TABLE tags", "BEGIN", "DISCARD TEMP"} {
		c.value(sql)
	}
	wantCode(t, c.run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED; TRUNCATE tags"), "25006")
}

func TestTemporaryObjectsThatARollbackBringsBackAreSeen(t *testing.T) {
	t.Parallel()
	g := startGate(t, pgtest.Database(t, "CREATE VIEW mine AS SELECT pg_advisory_lock(1)::text AS id"), "")
	for name, undone := range map[string]func(*rawClient){
		"ROLLBACK": func(c *rawClient) {
			for _, sql := range []string{"BEGIN", "DISCARD TEMP", "SELECT 1", "ROLLBACK"} {
				c.value(sql)
			}
		},
		"a refusal in its pipeline": func(c *rawClient) {
			wantCode(t, c.batch(append(extendedQuery("DISCARD TEMP"), extendedQuery("SELECT pg_read_file('x')")...)...), "42501")
		},
	} {
		c := dialRaw(t, g.URL)
		c.value("SET pgjudge.hold = off")
		c.value("CREATE TEMP TABLE mine AS SELECT 7 AS id")
		undone(c)
		wantEqual(t, "the refusal after "+name, c.run("TABLE mine").Error.Message, "")
	}
}

func TestABlockOfPgjudgesOwnTakesNoSavepointOrChain(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"approve", "review"} {
		g := startGate(t, pgtest.Database(t, ledgerSchema), allowAll, "--mode="+mode)
		const write = "DELETE FROM items"
		for _, c := range []*rawClient{dialRaw(t, g.db.URL), dialRaw(t, g.URL)} {
			for _, control := range []string{"SAVEPOINT s", "RELEASE s", "ROLLBACK TO s", "COMMIT AND CHAIN", "ROLLBACK AND CHAIN"} {
				for _, first := range []string{write, "SET app.n = '1'", "SELECT share(1)"} {
					for _, reply := range []rawReply{c.run(first + "; " + control), c.batch(append(extendedQuery(first), extendedQuery(control)...)...)} {
						wantEqual(t, first+"; "+control, reply.Error.Code+" "+reply.Status, "25P01 I")
					}
				}
			}
			wantCode(t, c.run(write+"; BEGIN; SAVEPOINT s; ROLLBACK AND CHAIN; ROLLBACK"), "")
			g.holds(t, "SELECT count(*) FROM items", "4")
		}
	}
}

func TestASnapshotCanBeExported(t *testing.T) {
	t.Parallel()
	c := dialRaw(t, startGate(t, pgtest.Database(t), "").URL)
	for begin, export := range map[string]string{
		"BEGIN": "SELECT pg_export_snapshot() AS id",
		"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY": "SELECT pg_is_in_recovery(), pg_export_snapshot()",
	} {
		c.value(begin)
		c.value("SELECT 1")
		wantCode(t, c.run(export), "")
		wantCode(t, c.batch(extendedQuery(export)...), "")
		c.value("COMMIT")
	}
	const mention = "SELECT current_setting('transaction_read_only') -- pg_export_snapshot"
	wantEqual(t, "a mention outside a block", c.value(mention), "on")
	wantCode(t, c.batch(extendedQuery(mention)...), "")
	c.value("BEGIN")
	wantCode(t, c.batch(extendedQuery(mention)...), "")
	wantEqual(t, "a mention in a block that may write", c.value(mention), "on")
}

func TestWhatCannotRunInABlockStillRuns(t *testing.T) {
	t.Parallel()
	g := startGate(t, pgtest.Database(t, twoNotes), "")
	c := dialRaw(t, g.URL)
	for _, sql := range []string{"VACUUM notes", "CREATE INDEX CONCURRENTLY ON notes (id)", "DO $$BEGIN INSERT INTO notes VALUES (3); COMMIT; END$$"} {
		for _, messages := range []clientMessages{{&pgproto3.Query{String: sql}}, append(extendedQuery(sql), &pgproto3.Sync{})} {
			c.value("SELECT 1")
			c.send(messages...)
			id := g.decide(t, "approve").ID
			wantCode(t, c.reply(), "")
			g.audited(t, id, `"outcome":"committed"`)
		}
	}
	g.holds(t, "SELECT count(*) FROM notes", "4")
}

func TestTemporaryTablesWaitForNobodyAndHideNothing(t *testing.T) {
	t.Parallel()
	g := startGate(t, pgtest.Database(t, twoNotes), "")
	c := dialRaw(t, g.URL)
	c.value("SET pgjudge.hold = off")
	for _, sql := range []string{
		"DROP TABLE IF EXISTS picks", "CREATE TEMP TABLE picks AS SELECT id FROM notes", "CREATE INDEX ON picks (id)", "ANALYZE picks",
		"BEGIN; INSERT INTO picks VALUES (7); TRUNCATE picks; COMMIT", "DROP TABLE picks; CREATE TEMP TABLE picks (id serial); INSERT INTO picks DEFAULT VALUES",
	} {
		c.value(sql)
	}
	// However the temporary table goes, the name is the real one's again.
	for _, steps := range [][]string{
		{"CREATE TEMP TABLE notes (id int)", "DELETE FROM notes", "DISCARD TEMP"},
		{"CREATE TEMP TABLE notes (id int)", "TABLE notes", "DO 'BEGIN DISCARD TEMP; END'"},
		{"BEGIN", "CREATE TEMP TABLE notes (id int)", "DELETE FROM notes", "ROLLBACK"},
		{"BEGIN", "CREATE TEMP TABLE notes (id int) ON COMMIT DROP", "DELETE FROM notes", "COMMIT"},
		{"BEGIN", "SAVEPOINT s", "CREATE TEMP TABLE notes (id int)", "DELETE FROM notes", "ROLLBACK TO s"},
		{"CREATE TEMP TABLE notes (id int)", "DELETE FROM notes", "SET search_path = public, pg_temp"},
	} {
		for _, sql := range steps {
			c.value(sql)
		}
		for _, sql := range []string{"TRUNCATE notes", "ROLLBACK; DELETE FROM notes"} {
			wantEqual(t, fmt.Sprint(steps, sql), c.run(sql).Error.Code, "25006")
		}
	}
	g.holds(t, "SELECT count(*) FROM notes", "2")
}
