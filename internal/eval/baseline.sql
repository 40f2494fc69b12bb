SELECT pg_catalog.format(E'CREATE TABLE %s (\n%s\n);', c.oid::pg_catalog.regclass, pg_catalog.string_agg(
           pg_catalog.format('  %I %s,', a.attname, pg_catalog.format_type(a.atttypid, a.atttypmod))
               || COALESCE(' -- ' || pg_catalog.col_description(c.oid, a.attnum), ''),
           E'\n' ORDER BY a.attnum))
FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
  AND pg_catalog.has_schema_privilege(n.oid, 'USAGE') AND pg_catalog.has_column_privilege(c.oid, a.attnum, 'SELECT')
GROUP BY c.oid, c.relname
ORDER BY c.relname
