package integration

import (
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgjudge/pgjudge/internal/pgtest"
)

func TestAStatementOverTheCostLimitIsRefused(t *testing.T) {
	t.Parallel()
	db := pgtest.Database(t, `CREATE TABLE events (id int PRIMARY KEY, note text);
		INSERT INTO events SELECT n, 'note' FROM generate_series(1, 20000) n; ANALYZE events; CREATE SCHEMA other`)
	const cheap, dear = "SELECT count(note) FROM events WHERE id < 3", "SELECT count(note) FROM events WHERE id < 19000"
	for _, mode := range []string{"block", "approve", "observe"} {
		proxy := startConfigured(t, db, "limits: {cost: 100}\naccess: {masks: {public.events.note: redact}}",
			"--mode", mode, "--http", "127.0.0.1:0", "--http-token-file", tempFile(t, "tokens", "alice "+alicesToken))
		c := dialRaw(t, proxy.URL)
		wantEqual(t, mode, c.value(cheap), "2")
		wantText(t, c.run(dear).Error.Message, "its plan costs", "the limit is 100", "Seq Scan on events")

		c.value("PREPARE by_sql (int) AS SELECT count(note) FROM events WHERE id < $1")
		wantEqual(t, mode, c.value("EXECUTE by_sql(3)"), "2")
		for _, sql := range []string{
			"EXECUTE by_sql(19000)", cheap + "; " + dear, "COPY (" + dear + ") TO STDOUT", "EXPLAIN (VERBOSE, ANALYZE) SELECT sum(id) FROM events",
			"DECLARE c CURSOR WITH HOLD FOR " + dear, "SET search_path = other, public; " + dear,
		} {
			wantCode(t, c.run(sql), "54000")
		}
		wantCode(t, c.run("EXPLAIN "+dear), "")
		wantText(t, c.run("PREPARE at_once AS "+dear+"; EXECUTE at_once").Error.Message, "limit")
		wantEqual(t, "an error's position", c.run("SELECT nothing FROM events").Error.Position, 8)
		wantEqual(t, "a bad literal's position", c.run("SELECT note FROM events WHERE id = 'x'").Error.Position, 36)

		wantCode(t, c.batch(&pgproto3.Parse{Name: "s", Query: "SELECT count(note) FROM events WHERE id < $1"}), "")
		for _, begin := range []string{"SELECT", "BEGIN"} {
			c.value(begin)
			wantEqual(t, mode, rowsOf(t, c.batch(bindText("s", "3"), &pgproto3.Execute{}, bindText("s", "4"), &pgproto3.Execute{})), "2,3")
			wantCode(t, c.batch(bindText("s", "3"), &pgproto3.Execute{}, bindText("s", "19000"), &pgproto3.Execute{}), "54000")
		}
		wantCode(t, c.run(cheap), "25P02")
		c.value("ROLLBACK")
		wantCode(t, c.batch(extendedQuery("SELECT 1 / $1 FROM events WHERE id = 1", "0")...), "22012")
		if mode != "observe" {
			wantCode(t, c.run("SET seq_page_cost = 0"), "42501")
		}
		if mode != "block" {
			wantCode(t, c.run("UPDATE events SET id = id"), "54000")
		}
	}
}
