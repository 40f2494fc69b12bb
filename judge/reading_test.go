package judge_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/pgjudge/pgjudge/judge"
)

func TestOwnFunctionsNamedLikeNewerSyntax(t *testing.T) {
	db := database(t, lock)
	if version, _ := strconv.Atoi(db.Value(t, "SHOW server_version_num")); version >= 170000 {
		t.Skip("these words are syntax here")
	}
	db.Exec(t, `CREATE FUNCTION json_value(text) RETURNS text RETURN $1; CREATE FUNCTION json_query(json int) RETURNS int RETURN take_lock();
		CREATE FUNCTION calm(n int) RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN json_value(n::text); END';
		CREATE FUNCTION busy() RETURNS int LANGUAGE sql AS 'SELECT json_query(json => 1)'`)
	c := open(t, db, judge.Options{})
	c.pass("SELECT json_value('a'), calm(1), '1'::json")
	c.wantAll(judge.Write, "SELECT JSON_QUERY(1)\nSELECT busy()\nSELECT json_value(take_lock()::text)")
	if got := c.pass("SELECT json_value('é'), set_config('transaction_read_only', 'off', false); SHOW transaction_read_only"); got != "on" {
		t.Errorf("the request for read-write gave %s", got)
	}
}

func TestSyntaxThatOnlyTheServerKnowsIsCalledSo(t *testing.T) {
	db := database(t, "CREATE TABLE t AS SELECT 1 AS n")
	version, _ := strconv.Atoi(db.Value(t, "SHOW server_version_num"))
	c := open(t, db, judge.Options{})
	for sql, isNew := range map[string]bool{"DELETE FROM t RETURNING WITH (OLD AS o) o.n": version >= 180000, "SELECT FROM WHERE": false} {
		if got := c.want(judge.Invalid, sql, "syntax error"); got.Code != "42601" || strings.Contains(got.Reason, "is new in PostgreSQL") != isNew {
			t.Errorf("%s: got %s %s", sql, got.Code, got.Reason)
		}
	}
}

func TestLatin1InADatabaseWithNoEncoding(t *testing.T) {
	db := database(t)
	db.Exec(t, "CREATE DATABASE raw TEMPLATE template0 ENCODING 'SQL_ASCII' LOCALE 'C'")
	raw := *db
	raw.Name, raw.URL = "raw", strings.Replace(db.URL, "/"+db.Name, "/raw", 1)
	c := connect(t, &raw, newJudge(t, db, judge.Options{}))
	c.run("SET client_encoding = SQL_ASCII")
	c.run(lock + strings.ReplaceAll(`; CREATE TABLE caf@ (cr@me int); CREATE VIEW occup@ AS SELECT take_lock();
		CREATE FUNCTION greet() RETURNS text LANGUAGE sql AS $$SELECT 'ol@' || cr@me FROM caf@$$;
		CREATE FUNCTION salu@(pr@nom text) RETURNS text LANGUAGE plpgsql AS $$BEGIN /* @ */ RETURN '@' || pr@nom; END$$;
		CREATE FUNCTION busy() RETURNS int LANGUAGE sql AS $$TABLE occup@$$;
		CREATE VIEW doubl@ AS SELECT take_lock(); CREATE SCHEMA first CREATE TABLE doublé (); SET search_path = first, public`, "@", "\xe9"))
	c.want(judge.Read, "SELECT greet(), salué('a'), c.créme FROM café c", "nothing")
	c.wantAll(judge.Write, "TABLE occupé\nSELECT busy()\nTABLE doublé")
}

// Text that was once mistaken for another encoding leaves such bytes, and the server stores them without a word.
func TestUndefinedBytesLeaveTheCatalogReadable(t *testing.T) {
	db := database(t)
	db.Exec(t, "CREATE DATABASE windows TEMPLATE template0 ENCODING 'WIN1252' LOCALE 'C'")
	windows := *db
	windows.Name, windows.URL = "windows", strings.Replace(db.URL, "/"+db.Name, "/windows", 1)
	c := connect(t, &windows, newJudge(t, db, judge.Options{}))
	c.run("SET client_encoding = WIN1252")
	c.run(lock + strings.NewReplacer("@", "\x81", "#", "\x8d", "€", "\x80").Replace(`; CREATE TABLE t@ (n@ int); CREATE VIEW t# AS SELECT take_lock();
		CREATE VIEW in_€ AS SELECT take_lock();
		CREATE FUNCTION calm() RETURNS int LANGUAGE sql AS $$SELECT n@ FROM t@ -- €$$;
		CREATE FUNCTION busy() RETURNS int LANGUAGE sql AS $$TABLE t#$$;
		CREATE FUNCTION quoted() RETURNS text LANGUAGE sql AS $$SELECT $@$ $#$ -- $@$ || take_lock()$$`))
	c.want(judge.Read, "SELECT calm()", "nothing")
	c.wantAll(judge.Write, "SELECT busy()\nTABLE in_€\nSELECT quoted()")
}

func TestLongListOfLiteralsHidesNothing(t *testing.T) {
	c := open(t, database(t, lock, "CREATE DOMAIN checked AS int CHECK (take_lock() = 1)"), judge.Options{})
	many := strings.Repeat("1,", 700_000)
	c.want(judge.Read, "SELECT 1 IN ("+many+"2)")
	for _, few := range []string{many[:1000], many[:40_000]} {
		c.want(judge.Write, "SELECT 1 IN ("+few+"1::checked,"+few+"2)")
		c.want(judge.Write, "SELECT 1 IN ("+few+"take_lock(),"+few+"2)")
		c.want(judge.Session, "SELECT 1 IN ("+few+"2), set_config('jit', 'off', false)")
		c.want(judge.Write, "SELECT 1 IN ("+few+"2), set_config('log_statement', 'none', false)")
		c.want(judge.Invalid, "SELECT '' IN ("+strings.ReplaceAll(few, "1", "''")+"'\xff', '')")
		if unclosed := "SELECT 1 IN (" + few + "2))"; c.want(judge.Invalid, unclosed).Position != len(unclosed) {
			t.Errorf("after %d bytes, an error has lost its position", len(few))
		}
		lifts := "SELECT 1 IN (" + few + "2), set_config('transaction_read_only', 'off', false)"
		if got := c.verdict(lifts).ReadOnlySQL; !strings.Contains(got, few) {
			t.Errorf("a text of %d bytes was made read-only as %.200s", len(lifts), got)
		}
	}
}

func TestLongListsOfAnyLengthShareAVerdict(t *testing.T) {
	c := open(t, database(t), judge.Options{})
	ids := func(count int) string { return "SELECT 1 IN (" + strings.Repeat("1000,", count) + "2)" }
	if c.want(judge.Read, ids(10_000)) != c.want(judge.Read, ids(300_000)) {
		t.Error("the second was judged anew")
	}
}
