-- What each view is made from: a relation, or 0 for a function that is not built in.
SELECT DISTINCT r.ev_class, CASE WHEN d.refclassid = 'pg_catalog.pg_class'::pg_catalog.regclass THEN d.refobjid ELSE 0 END
FROM pg_catalog.pg_rewrite r
JOIN pg_catalog.pg_depend d ON d.classid = r.tableoid AND d.objid = r.oid AND d.refobjid <> r.ev_class
WHERE r.ev_class >= 16384 AND r.rulename = '_RETURN'
  AND d.refclassid IN ('pg_catalog.pg_class'::pg_catalog.regclass, 'pg_catalog.pg_proc'::pg_catalog.regclass)
