package integration

import (
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgjudge/pgjudge/internal/pgtest"
)

// These pin that what runs is what was approved, whatever the client sends in between.

const otherNotes = "CREATE TABLE other.notes AS SELECT generate_series(1, 50) AS id"

func TestApprovedPortalCannotBeRedirected(t *testing.T) {
	t.Parallel()
	g := startGate(t, pgtest.Database(t, pgtest.Shop, otherNotes), "approvals: {rules: [{action: allow, tables: [public.notes]}]}")
	c := dialRaw(t, g.URL)
	c.value("BEGIN")
	wantCode(t, c.batch(&pgproto3.Parse{Query: "TRUNCATE notes"}, &pgproto3.Bind{DestinationPortal: "p"}), "")
	c.value("SET search_path = other")
	wantCode(t, c.batch(&pgproto3.Execute{Portal: "p"}), "34000")
	c.value("COMMIT")
	g.holds(t, "SELECT count(*) FROM other.notes", "50")
}

func TestApprovalAtParseCoversOnlyTheBindThatFollows(t *testing.T) {
	t.Parallel()
	g := startGate(t, pgtest.Database(t, pgtest.Shop, otherNotes), "")
	c := dialRaw(t, g.URL)
	prepare := func(name string) {
		c.send(&pgproto3.Parse{Name: name, Query: "DELETE FROM notes WHERE id = ANY ('{2}'::public.checked[])"}, &pgproto3.Sync{})
		g.decide(t, "approve")
		wantCode(t, c.reply(), "")
	}
	prepare("at once")
	wantCode(t, c.batch(bindText("at once"), &pgproto3.Execute{}), "")
	prepare("later")
	c.value("SET search_path = other, public")
	c.send(bindText("later"), &pgproto3.Execute{}, &pgproto3.Sync{})
	g.decide(t, "deny")
	wantCode(t, c.reply(), "42501")
	g.holds(t, "SELECT (SELECT count(*) FROM notes) || ' ' || count(*) FROM other.notes", "1 50")
}

func TestApprovalLapsesIfTheSchemaChangesMeanwhile(t *testing.T) {
	t.Parallel()
	g := startGate(t, pgtest.Database(t, pgtest.Shop, otherNotes), "")
	c := dialRaw(t, g.URL)
	c.send(&pgproto3.Query{String: "INSERT INTO notes VALUES (3, '')"})
	g.pending(t, 1)
	g.db.Exec(t, "CREATE RULE also AS ON INSERT TO notes DO ALSO DELETE FROM other.notes")
	g.decide(t, "approve")
	wantCode(t, c.reply(), "40001")
	g.holds(t, "SELECT count(*) FROM other.notes", "50")
}

func TestApprovalLiftsNoLimit(t *testing.T) {
	t.Parallel()
	g := startGate(t, pgtest.Database(t, pgtest.Shop), "{limits: {result_rows: 5, pin: {search_path: public}}, approvals: {rules: [{action: allow, kinds: [insert]}]}}")
	c := dialRaw(t, g.URL)
	wantCode(t, c.run("INSERT INTO notes VALUES (3, ''); SELECT * FROM orders"), "54000")
	wantCode(t, c.run("UPDATE pg_settings SET setting = 'other' WHERE name = 'search_path'"), "42501")
	c.value("BEGIN")
	c.send(&pgproto3.Query{String: "CREATE FUNCTION moves() RETURNS text LANGUAGE sql AS $$SELECT set_config('search_path', 'other', false)$$"})
	g.decide(t, "approve")
	wantCode(t, c.reply(), "")
	wantCode(t, c.run("SELECT moves()"), "42501")
}
