package syntax

import (
	"testing"

	"github.com/pgjudge/pgjudge/judge/internal/facts"
)

func TestDynamicSQLIsUnprovenOrWorse(t *testing.T) {
	parameters := []Parameter{{Name: "q", Text: true}, {Name: "n"}}
	for body, want := range map[string]facts.Level{
		"EXECUTE 'SELECT $1' USING q;":                                 facts.Unproven,
		"EXECUTE 'SELECT ' || n;":                                      facts.Unproven,
		"EXECUTE 'TABLE ' || quote_ident(q) || q::int;":                facts.Unproven,
		"EXECUTE format('SELECT %2$s, %1$L, 100%% FROM %1$I', q, n);":  facts.Unproven,
		"SELECT sql INTO v FROM reports WHERE name = q; EXECUTE v;":    facts.Unproven,
		"EXECUTE 'TABLE t ' || CASE q WHEN 'a' THEN 'ORDER BY 1' END;": facts.Unproven,
		"EXECUTE q;":                            facts.Write,
		"RETURN QUERY EXECUTE 'SELECT ' || $1;": facts.Write,
		"OPEN c FOR EXECUTE format('TABLE %I WHERE %s', 't', f.q);":            facts.Write,
		"FOR r IN EXECUTE w LOOP w := lower(v); v := q; END LOOP;":             facts.Write,
		"FOREACH v IN ARRAY string_to_array(q, ';') LOOP EXECUTE v; END LOOP;": facts.Write,
		"DECLARE a ALIAS FOR $1; BEGIN EXECUTE a; END;":                        facts.Write,
		"EXECUTE current_setting('app.sql');":                                  facts.Write,
		"EXECUTE 'WITH d AS (DELETE FROM t) SELECT';":                          facts.Write,
		"EXECUTE 'delete from ' || quote_ident(q);":                            facts.Write,
		"EXECUTE format('DROP TABLE %I', q);":                                  facts.Write,
		"SELECT syntax of a newer version;":                                    facts.Unproven,
		"UPDATE syntax of a newer version;":                                    facts.Write,
	} {
		got, err := PLpgSQLBody(t.Context(), "BEGIN "+body+" END", parameters)
		if err != nil || got.Level != want {
			t.Errorf("%s\ngot level %d (%s), %v; want %d", body, got.Level, got.Phrase, err, want)
		}
	}
}
