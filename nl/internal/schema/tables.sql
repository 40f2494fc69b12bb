-- Every user relation, readable or not. Partitions of a readable table and the
-- tables of extensions are not offered to the model.
SELECT c.oid, n.nspname, c.relname,
       CASE WHEN pg_catalog.pg_table_is_visible(c.oid) THEN '' ELSE pg_catalog.quote_ident(n.nspname) || '.' END
           || pg_catalog.quote_ident(c.relname),
       c.relkind, c.relrowsecurity,
       pg_catalog.has_schema_privilege(n.oid, 'USAGE'),
       NOT (c.relispartition AND COALESCE(pg_catalog.has_any_column_privilege(i.inhparent, 'SELECT'), false)) AND e.objid IS NULL,
       d.description,
       pg_catalog.concat(n.oid, ' ', pg_catalog.hashtext(r.ev_action::pg_catalog.text)),
       (SELECT pg_catalog.json_agg(inhparent::pg_catalog.text) FROM pg_catalog.pg_inherits WHERE inhrelid = c.oid)
FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_catalog.pg_inherits i ON i.inhrelid = c.oid AND i.inhseqno = 1
LEFT JOIN pg_catalog.pg_depend e ON e.classid = c.tableoid AND e.objid = c.oid AND e.deptype = 'e'
LEFT JOIN pg_catalog.pg_description d ON d.classoid = c.tableoid AND d.objoid = c.oid AND d.objsubid = 0
LEFT JOIN pg_catalog.pg_rewrite r ON r.ev_class = c.oid AND r.rulename = '_RETURN'
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.oid >= 16384 AND c.relpersistence <> 't' AND n.nspname <> 'information_schema'
ORDER BY n.nspname, c.relname
