-- Who is asking, and a stamp that changes with anything that Load reads. A
-- changed catalog row has a new ctid, and xmin tells a reused one from the last.
SELECT current_user,
       pg_catalog.current_schemas(false)::pg_catalog.text,
       pg_catalog.current_setting('TimeZone'),
       pg_catalog.to_char(pg_catalog.statement_timestamp(), 'FMDay YYYY-MM-DD'),
       pg_catalog.current_setting('client_encoding') = 'UTF8' AND pg_catalog.current_setting('server_encoding') = 'UTF8',
       pg_catalog.concat_ws(' ',
           (SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database()),
           (SELECT ROW(rolsuper, rolinherit, rolbypassrls) FROM pg_catalog.pg_roles WHERE rolname = current_user),
           (SELECT pg_catalog.sum(oid::pg_catalog.int8) FROM pg_catalog.pg_roles WHERE pg_catalog.pg_has_role(oid, 'USAGE')),
           -- Privileges are checked outside the snapshot, which may be an old one.
           (SELECT pg_catalog.sum(oid::pg_catalog.int8) FROM pg_catalog.pg_namespace WHERE pg_catalog.has_schema_privilege(oid, 'USAGE')),
           (SELECT pg_catalog.sum(oid::pg_catalog.int8) FROM pg_catalog.pg_class
            WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND relpersistence <> 't' AND pg_catalog.has_table_privilege(oid, 'SELECT')),
           (SELECT pg_catalog.count(*) FROM pg_catalog.pg_attribute
            WHERE attacl IS NOT NULL AND pg_catalog.has_column_privilege(attrelid, attnum, 'SELECT')),
           (SELECT pg_catalog.sum(pg_catalog.hashtid(ctid) # pg_catalog.hashtext(xmin::pg_catalog.text)) FROM (
                SELECT ctid, xmin FROM pg_catalog.pg_class WHERE relpersistence <> 't' AND relkind IN ('r', 'p', 'v', 'm', 'f')
                UNION ALL SELECT ctid, xmin FROM pg_catalog.pg_attribute WHERE attrelid >= 16384 AND attnum > 0
                UNION ALL SELECT ctid, xmin FROM pg_catalog.pg_description WHERE objoid >= 16384
                UNION ALL SELECT ctid, xmin FROM pg_catalog.pg_proc WHERE oid >= 16384
                UNION ALL SELECT ctid, xmin FROM pg_catalog.pg_namespace
                UNION ALL SELECT ctid, xmin FROM pg_catalog.pg_constraint
                UNION ALL SELECT ctid, xmin FROM pg_catalog.pg_rewrite
                UNION ALL SELECT ctid, xmin FROM pg_catalog.pg_enum) AS versions))
