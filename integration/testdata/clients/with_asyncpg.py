"""The tour of clients_test.go, with asyncpg, through a pool, which resets each connection that it takes back."""

import asyncio
import sys

import asyncpg


async def tour(conn: asyncpg.Connection) -> None:
    def show(_: object, notice: asyncpg.PostgresLogMessage) -> None:
        print("notice:", notice.message)

    conn.add_log_listener(show)
    statement = await conn.prepare("SELECT * FROM customers")
    print("columns:", ",".join(column.name for column in statement.get_attributes()))
    print("read:", await conn.fetchval("SELECT name FROM customers WHERE id = $1", 3))
    try:
        async with conn.transaction():
            await conn.execute("DELETE FROM orders WHERE id = $1", 1)
    except asyncpg.ReadOnlySQLTransactionError as error:
        print("refused:", error.sqlstate, error.message)
    print("recovered:", await conn.fetchval("SELECT count(*) FROM customers"))
    print("asked:", await conn.fetchval("/* ask: how many orders are there? */"))
    print("subquery:", await conn.fetchval("SELECT max(country) FROM ask('revenue per country') AS answer"))
    print("sql:", await conn.fetchval("SELECT sql FROM ask_sql($1)", "how many orders are there?"))
    conn.remove_log_listener(show)

    # An array of an enum makes asyncpg look the type up, between its Parse and its Bind.
    assert await conn.fetchval("SELECT count(*) FROM orders WHERE status = ANY($1::order_status[])", ["new", "paid"]) == 50
    async with conn.transaction():
        assert len([row async for row in conn.cursor("SELECT id FROM orders", prefetch=30)]) == 100


async def main() -> None:
    async with asyncpg.create_pool(sys.argv[1], min_size=1, max_size=1) as pool:
        async with pool.acquire() as conn:
            await tour(conn)
        assert await pool.fetchval("SELECT 1") == 1


asyncio.run(main())
