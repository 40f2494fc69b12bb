package catalog

import (
	"fmt"
	"strings"
)

// activityQuery is the same twice over only if no transaction has ended in
// between. A standby's snapshot does not list running transactions, so there
// the position in the log stands in.
const activityQuery = `SELECT concat(pg_current_snapshot(), ' ', pg_last_wal_replay_lsn(), ' ', pg_postmaster_start_time())`

const temporarySchemas = `SELECT oid FROM pg_namespace WHERE nspname ~ '^pg_(toast_)?temp_'`

// watched lists the catalogs that a snapshot and its definitions come from.
// Temporary objects come and go all the time, and must not count as changes.
var watched = []struct{ table, key, where string }{
	{"pg_namespace", "oid", "oid NOT IN (TABLE temp_schemas)"},
	{"pg_class", "oid", "relpersistence <> 't'"},
	{"pg_proc", "oid", "pronamespace NOT IN (TABLE temp_schemas)"},
	{"pg_type", "oid", "typnamespace NOT IN (TABLE temp_schemas)"},
	{"pg_operator", "oid", "oprnamespace NOT IN (TABLE temp_schemas)"},
	{"pg_constraint", "oid", "connamespace NOT IN (TABLE temp_schemas)"},
	{"pg_rewrite", "oid", "ev_class NOT IN (TABLE temp_relations)"},
	{"pg_policy", "oid", "polrelid NOT IN (TABLE temp_relations)"},
	{"pg_trigger", "oid", "tgrelid NOT IN (TABLE temp_relations)"},
	{"pg_attrdef", "oid", "adrelid NOT IN (TABLE temp_relations)"},
	{"pg_inherits", "inhrelid", "inhrelid NOT IN (TABLE temp_relations)"},
	{"pg_statistic_ext", "oid", "stxrelid NOT IN (TABLE temp_relations)"},
	// A column's new type shows here, in far fewer rows than pg_attribute has.
	{"pg_depend", "objid", "refclassid = 'pg_type'::regclass AND classid = 'pg_class'::regclass AND objid NOT IN (TABLE temp_relations)"},
	{"pg_aggregate", "aggfnoid::oid", "true"},
	{"pg_cast", "oid", "true"},
	{"pg_amop", "oid", "true"},
	{"pg_amproc", "oid", "true"},
	{"pg_opclass", "oid", "true"},
	{"pg_extension", "oid", "true"},
	{"pg_foreign_table", "ftrelid", "true"},
	{"pg_event_trigger", "oid", "true"},
	{"pg_auth_members", "member", "true"},
	{"pg_database", "oid", "datname = current_database()"},
}

// fingerprintQuery changes whenever a watched row does, since every version of
// a row has its own xmin. pg_authid is closed to us, so roles go by content.
var fingerprintQuery = func() string {
	sums := []string{`(SELECT sum(hashtextextended(concat_ws(' ', rolname, rolsuper, rolinherit, rolbypassrls), oid::int8)) FROM pg_roles)`}
	for _, w := range watched {
		sums = append(sums, fmt.Sprintf("(SELECT coalesce(sum(hashtextextended(xmin::text, %s::int8)), 0) FROM %s WHERE %s)", w.key, w.table, w.where))
	}
	return `WITH temp_schemas AS MATERIALIZED (` + temporarySchemas + `),
		temp_relations AS MATERIALIZED (SELECT oid FROM pg_class WHERE relpersistence = 't')
		SELECT concat_ws(' ', ` + strings.Join(sums, ", ") + `)`
}()
