package builtin

import (
	"strconv"
	"strings"
	"testing"

	"github.com/pgjudge/pgjudge/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// contribModules are the extensions that ship with any of PostgreSQL 14 to 18,
// but for those that need another language. A server may have others too.
const contribModules = `adminpack amcheck autoinc bloom btree_gin btree_gist citext cube dblink dict_int dict_xsyn
	earthdistance file_fdw fuzzystrmatch hstore insert_username intagg intarray isn lo ltree moddatetime old_snapshot
	pageinspect pg_buffercache pg_freespacemap pg_logicalinspect pg_prewarm pg_stat_statements pg_surgery pg_trgm
	pg_visibility pg_walinspect pgcrypto pgrowlocks pgstattuple postgres_fdw refint seg sslinfo tablefunc tcn
	tsm_system_rows tsm_system_time unaccent uuid-ossp xml2`

// rows returns the values of a query's one column.
func rows(t *testing.T, db *pgtest.DB, query string) []string {
	t.Helper()
	values := strings.Fields(db.Value(t, "SELECT string_agg(DISTINCT v, ' ') FROM ("+query+") AS q (v)"))
	if len(values) == 0 {
		t.Fatalf("no rows from %s", query)
	}
	return values
}

func TestTablesKnowAllThatTheServerHas(t *testing.T) {
	db := pgtest.Database(t)
	shipped := setOf(contribModules)
	for _, extension := range rows(t, db, `SELECT name FROM pg_available_extensions`) {
		if shipped[extension] {
			db.Exec(t, `CREATE EXTENSION IF NOT EXISTS "`+extension+`" CASCADE`)
		}
	}

	t.Run("volatile functions", func(t *testing.T) {
		for _, row := range rows(t, db, `
			SELECT format('%s/%s/%s', extname, proname, pronargs)
			FROM pg_proc p
			LEFT JOIN pg_depend d ON (classid, objid, deptype) = ('pg_proc'::regclass, p.oid, 'e')
			LEFT JOIN pg_extension e ON e.oid = refobjid
			WHERE provolatile = 'v'`) {
			parts := strings.Split(row, "/")
			argCount, _ := strconv.Atoi(parts[2])
			function, ok := Lookup(parts[0], parts[1], argCount)
			if !ok || function.Class == Unknown || function.Reason == "" {
				t.Errorf("no rule for %s", row)
			}
			for _, position := range function.Deciding {
				if position >= argCount {
					t.Errorf("%s has no argument %d", row, position)
				}
			}
		}
	})
	t.Run("other functions", func(t *testing.T) {
		for _, function := range rows(t, db, `SELECT proname FROM pg_proc WHERE oid < 16384`) {
			if _, ok := Guess(function, 1); !ok {
				t.Errorf("stable.txt lacks %s", function)
			}
		}
	})
	t.Run("operators", func(t *testing.T) {
		for _, operator := range rows(t, db, `SELECT oprname FROM pg_operator WHERE oid < 16384`) {
			if !IsOperator(operator) {
				t.Errorf("unknown operator %s", operator)
			}
		}
	})
	t.Run("settings", func(t *testing.T) {
		for _, setting := range rows(t, db, `
			SELECT lower(name) FROM pg_settings
			WHERE context IN ('user', 'superuser', 'backend', 'superuser-backend') AND name NOT LIKE '%.%'`) {
			_, listed := settingRules()[setting]
			if rule, _ := Setting(setting, Value{Text: "on"}); !listed && rule != harmless {
				t.Errorf("no rule for %s", setting)
			}
		}
	})
}
