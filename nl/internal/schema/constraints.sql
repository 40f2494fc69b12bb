-- A partitioned table's foreign keys are often declared on its partitions alone.
SELECT CASE WHEN c.relispartition AND k.contype = 'f' THEN i.inhparent ELSE k.conrelid END,
       k.contype, k.confrelid,
       (SELECT pg_catalog.json_agg(a.attname ORDER BY pg_catalog.array_position(k.conkey, a.attnum))
        FROM pg_catalog.pg_attribute a WHERE a.attrelid = k.conrelid AND a.attnum = ANY (k.conkey)),
       (SELECT pg_catalog.json_agg(a.attname ORDER BY pg_catalog.array_position(k.confkey, a.attnum))
        FROM pg_catalog.pg_attribute a WHERE a.attrelid = k.confrelid AND a.attnum = ANY (k.confkey)),
       pg_catalog.hashtext(k.conbin::pg_catalog.text)
FROM pg_catalog.pg_constraint k
JOIN pg_catalog.pg_class c ON c.oid = k.conrelid
LEFT JOIN pg_catalog.pg_inherits i ON i.inhrelid = c.oid AND i.inhseqno = 1
WHERE k.contype IN ('p', 'f', 'c') AND k.conrelid >= 16384
ORDER BY c.relname, k.conname, c.relnamespace
