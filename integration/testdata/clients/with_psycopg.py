"""The tour of clients_test.go, with psycopg 3."""

import sys
import threading

import psycopg

with psycopg.connect(sys.argv[1], prepare_threshold=0) as conn:
    conn.add_notice_handler(lambda notice: print("notice:", notice.message_primary))
    conn.read_only = False  # sends BEGIN READ WRITE

    columns = conn.execute(
        "SELECT column_name FROM information_schema.columns WHERE table_name = %s ORDER BY ordinal_position", ["customers"]
    )
    print("columns:", ",".join(name for (name,) in columns))
    print("read:", *conn.execute("SELECT name FROM customers WHERE id = %s", [3], binary=True).fetchone())
    try:
        with conn.transaction():  # a savepoint
            conn.execute("DELETE FROM orders WHERE id = %s", [1])
    except psycopg.errors.ReadOnlySqlTransaction as error:
        print("refused:", error.sqlstate, error)
    print("recovered:", *conn.execute("SELECT count(*) FROM customers").fetchone())
    print("asked:", *conn.execute("/* ask: how many orders are there? */").fetchone())
    print("subquery:", *conn.execute("SELECT max(country) FROM ask('revenue per country') AS answer").fetchone())
    print("sql:", *conn.execute("SELECT sql FROM ask_sql(%s)", ["how many orders are there?"]).fetchone())

    with conn.cursor("named") as cursor:
        cursor.itersize = 30
        assert len(list(cursor.execute("SELECT id FROM orders"))) == 100
    with conn.cursor().copy("COPY (SELECT id FROM orders) TO STDOUT") as copy:
        assert len(list(copy.rows())) == 100
    with conn.pipeline():
        cursors = [conn.execute("SELECT %s::int", [n]) for n in range(50)]
    assert [cursor.fetchone() for cursor in cursors] == [(n,) for n in range(50)]

    done = threading.Event()

    def keep_cancelling() -> None:
        while not done.wait(0.2):
            conn.cancel_safe()

    canceller = threading.Thread(target=keep_cancelling)
    canceller.start()
    try:
        conn.execute("SELECT pg_sleep(60)")
        sys.exit("the query was not cancelled")
    except psycopg.errors.QueryCanceled:
        pass
    finally:
        done.set()
        canceller.join()
