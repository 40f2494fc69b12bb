"""The tour of clients_test.go, with psqlODBC, driven by pyodbc."""

import sys
from urllib.parse import parse_qsl, urlsplit

import pyodbc

url = urlsplit(sys.argv[1])
options = dict(parse_qsl(url.query))
conn = pyodbc.connect(
    driver="PostgreSQL Unicode",
    server=url.hostname,
    port=url.port,
    database=url.path[1:],
    uid=url.username,
    pwd=url.password or "",
    sslmode=options.pop("sslmode"),
    pqopt="{" + " ".join(f"{name}='{value}'" for name, value in options.items()) + "}",
)
cursor = conn.cursor()
assert "revenue" in [table.table_name for table in cursor.tables(schema="public")]
assert [key.column_name for key in cursor.primaryKeys("orders")] == ["id"]
assert [key.pktable_name for key in cursor.foreignKeys(foreignTable="orders")] == ["customers"]
assert "orders_customer" in [index.index_name for index in cursor.statistics("orders")]

print("columns:", ",".join(column.column_name for column in cursor.columns("customers")))
print("read:", cursor.execute("SELECT name FROM customers WHERE id = ?", 3).fetchval())
try:
    cursor.execute("DELETE FROM orders WHERE id = ?", 1)
except pyodbc.Error as error:
    print("refused:", *error.args)  # the driver rolls back to a savepoint of its own
print("recovered:", cursor.execute("SELECT count(*) FROM customers").fetchval())
# In a transaction the driver puts BEGIN or SAVEPOINT in the same string, and a comment beside SQL is only a comment.
conn.autocommit = True
print("asked:", cursor.execute("/* ask: how many orders are there? */").fetchval())
print("notice:", cursor.messages)
conn.autocommit = False
print("subquery:", cursor.execute("SELECT max(country) FROM ask('revenue per country') AS answer").fetchval())
print("sql:", cursor.execute("SELECT sql FROM ask_sql(?)", "how many orders are there?").fetchval())
conn.close()
