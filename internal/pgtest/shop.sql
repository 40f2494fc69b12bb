-- A small shop, with every kind of code that a statement can reach.
SET client_min_messages = warning;
DROP SCHEMA IF EXISTS public, other, corner CASCADE;
SELECT lo_unlink(oid) FROM pg_largeobject_metadata;
CREATE SCHEMA public;
CREATE SCHEMA other;
GRANT USAGE ON SCHEMA public, other TO PUBLIC;
CREATE EXTENSION dblink;
CREATE EXTENSION tablefunc;
CREATE EXTENSION pg_trgm;
CREATE EXTENSION pgcrypto;
CREATE EXTENSION hstore;
CREATE EXTENSION "uuid-ossp";

CREATE TYPE order_status AS ENUM ('new', 'paid', 'shipped', 'deleted');
CREATE TABLE customers (id serial PRIMARY KEY, name text NOT NULL, country text, last_update date, tags text[], prefs jsonb);
CREATE TABLE orders (id serial PRIMARY KEY, customer_id int REFERENCES customers ON DELETE CASCADE,
                     status order_status, total numeric(10, 2), created_at timestamptz);
CREATE TABLE visits (id serial PRIMARY KEY, note text);
CREATE TABLE "delete" ("insert" int, "drop table" text);
CREATE TABLE notes (id int, body text);
CREATE SEQUENCE tickets;
CREATE INDEX orders_customer ON orders (customer_id);
INSERT INTO customers (name, country, last_update, tags, prefs)
SELECT 'customer ' || n, (ARRAY['DE', 'FR', 'JP'])[1 + n % 3], DATE '2024-01-01' + n, ARRAY['a', 't' || n], jsonb_build_object('n', n)
FROM generate_series(1, 20) n;
INSERT INTO orders (customer_id, status, total, created_at)
SELECT 1 + n % 20, (enum_range(NULL::order_status))[1 + n % 4], n * 7.5, TIMESTAMPTZ '2024-01-01 00:00Z' + n * INTERVAL '3 days'
FROM generate_series(1, 100) n;
INSERT INTO "delete" VALUES (1, 'x');
INSERT INTO notes VALUES (1, 'one'), (2, 'two');
SELECT lo_from_bytea(4242, 'stored bytes');
GRANT SELECT ON LARGE OBJECT 4242 TO PUBLIC;

-- Code that only reads. Most of it is VOLATILE, since that is the default and few authors change it.
CREATE FUNCTION spent(who int) RETURNS numeric STABLE LANGUAGE sql AS 'SELECT sum(total) FROM public.orders WHERE customer_id = who';
CREATE FUNCTION customer_count() RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM public.customers';
CREATE FUNCTION order_count() RETURNS bigint LANGUAGE sql BEGIN ATOMIC SELECT count(*) FROM public.orders; END;
CREATE FUNCTION best_customer() RETURNS text LANGUAGE plpgsql AS $$
DECLARE best text;
BEGIN
  SELECT name INTO best FROM public.customers ORDER BY public.spent(id) DESC, id LIMIT 1;
  RETURN best;
END $$;
CREATE FUNCTION orders_of(who int) RETURNS SETOF orders LANGUAGE plpgsql AS $$
BEGIN RETURN QUERY SELECT * FROM public.orders WHERE customer_id = who; END $$;
CREATE FUNCTION factorial_of(n int) RETURNS numeric LANGUAGE plpgsql AS $$
BEGIN IF n < 2 THEN RETURN 1; END IF; RETURN n * public.factorial_of(n - 1); END $$;
CREATE FUNCTION delete_candidates() RETURNS SETOF int LANGUAGE sql AS $$SELECT id FROM public.orders WHERE status = 'deleted'$$;
CREATE VIEW revenue AS SELECT country, sum(total) AS total FROM orders JOIN customers c ON c.id = customer_id GROUP BY 1;
CREATE VIEW headline AS SELECT customer_count() AS customers, best_customer() AS best;
CREATE MATERIALIZED VIEW monthly AS SELECT date_trunc('month', created_at) AS month, sum(total) AS total FROM orders GROUP BY 1;

-- Code that changes state, and the indirect ways to reach it.
CREATE FUNCTION log_visit() RETURNS int SECURITY DEFINER LANGUAGE plpgsql AS $$
BEGIN INSERT INTO public.visits (note) VALUES ('visit'); RETURN 1; END $$;
CREATE FUNCTION take_lock() RETURNS int LANGUAGE plpgsql AS $$BEGIN PERFORM pg_advisory_lock(7); RETURN 1; END $$;
CREATE FUNCTION get_total() RETURNS int STABLE LANGUAGE plpgsql AS $$BEGIN RETURN public.log_visit(); END $$;
CREATE FUNCTION get_limit() RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$BEGIN RETURN public.take_lock(); END $$;
CREATE FUNCTION get_first() RETURNS int LANGUAGE plpgsql AS $$DECLARE n int := public.take_lock(); BEGIN RETURN n; END $$;
CREATE FUNCTION get_safely() RETURNS int LANGUAGE plpgsql AS $$
BEGIN RETURN 1 / 0; EXCEPTION WHEN OTHERS THEN NOTIFY events; RETURN 0; END $$;
CREATE FUNCTION purge_notes() RETURNS void LANGUAGE sql BEGIN ATOMIC DELETE FROM public.notes; END;
CREATE FUNCTION run_sql(query text) RETURNS void LANGUAGE plpgsql AS $$BEGIN EXECUTE query; END $$;
CREATE FUNCTION with_default(n int DEFAULT take_lock()) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT n';
CREATE FUNCTION touch(customers) RETURNS int LANGUAGE sql AS 'SELECT public.take_lock()';
CREATE FUNCTION other.abs(text, text) RETURNS int LANGUAGE sql AS 'SELECT public.take_lock()';
CREATE FUNCTION other.customer_count() RETURNS bigint LANGUAGE sql AS 'SELECT public.take_lock()::bigint';
CREATE FUNCTION locking_eq(int, int) RETURNS boolean LANGUAGE sql AS 'SELECT public.take_lock() = 1';
CREATE FUNCTION locking_add(int, int) RETURNS int LANGUAGE sql AS 'SELECT $1 + $2 + public.take_lock()';
CREATE OPERATOR === (LEFTARG = int, RIGHTARG = int, FUNCTION = locking_eq);
CREATE AGGREGATE tally(int) (SFUNC = locking_add, STYPE = int, INITCOND = '0');
CREATE DOMAIN checked AS int CHECK (take_lock() = 1);
CREATE TYPE badge AS (n int);
CREATE FUNCTION to_badge(int) RETURNS badge LANGUAGE sql AS 'SELECT ROW(public.take_lock())::public.badge';
CREATE CAST (int AS badge) WITH FUNCTION to_badge(int);
CREATE PROCEDURE archive() LANGUAGE sql AS 'DELETE FROM public.notes';
CREATE VIEW next_ticket AS SELECT nextval('tickets') AS n;
CREATE VIEW busy AS SELECT take_lock() AS n;
CREATE VIEW busy_report AS SELECT n + 1 AS n FROM busy;
CREATE VIEW other.revenue AS SELECT take_lock() AS total;
CREATE VIEW claimed AS SELECT * FROM orders FOR UPDATE;
CREATE TABLE guarded AS SELECT 1 AS n;
ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
CREATE POLICY seen ON guarded USING (take_lock() = 1);

-- Code that runs although the statement does not name it, and bodies that are hard to parse.
CREATE SCHEMA corner;
GRANT USAGE ON SCHEMA corner TO PUBLIC;
CREATE FUNCTION corner.takes(n checked) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT n';
CREATE FUNCTION corner.gives() RETURNS checked LANGUAGE plpgsql AS $$BEGIN RETURN 1; END $$;
CREATE TYPE corner.form AS (n checked);
CREATE TABLE corner.indexed (n int);
CREATE INDEX ON corner.indexed ((n + get_limit()));
CREATE TABLE corner.parent (n int);
CREATE TABLE corner.child (CHECK (n > get_limit())) INHERITS (corner.parent);
CREATE FUNCTION corner.record_start() RETURNS int LANGUAGE plpgsql AS $$
DECLARE r record := ROW(public.take_lock()); BEGIN RETURN 1; END $$;
CREATE FUNCTION corner.subscript() RETURNS int LANGUAGE plpgsql AS $$
DECLARE a int[]; BEGIN a[public.take_lock()] := 1; RETURN 1; END $$;
CREATE FUNCTION corner.own_path() RETURNS bigint SET search_path = other LANGUAGE plpgsql AS $$BEGIN RETURN customer_count(); END $$;
CREATE FUNCTION corner.moves_path() RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN SET LOCAL search_path = other; RETURN customer_count(); END $$;
CREATE FUNCTION corner.row_field() RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE o public.orders%ROWTYPE; BEGIN o.total := 5; RETURN o.total; END $$;
CREATE FUNCTION corner.row_loop() RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE r record; total public.orders.total%TYPE := 0;
BEGIN FOR r IN SELECT * FROM public.orders LOOP total := total + r.total; END LOOP; RETURN total; END $$;

-- Code that no analysis can see into: only a model, or the operator, can vouch for it.
CREATE FUNCTION edit_distance(text, text) RETURNS int STRICT LANGUAGE c AS '$libdir/fuzzystrmatch', 'levenshtein';

DO $$BEGIN
  CREATE ROLE app LOGIN;
  CREATE ROLE reader LOGIN IN ROLE pg_read_all_data;
EXCEPTION WHEN duplicate_object THEN END $$;
GRANT ALL ON ALL TABLES IN SCHEMA public TO app;
GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO app;
