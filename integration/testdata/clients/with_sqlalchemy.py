"""The tour of clients_test.go, with SQLAlchemy's reflection over psycopg 3."""

import sys
import warnings

import sqlalchemy as sa

warnings.filterwarnings("ignore", category=sa.exc.SAWarning)  # about the shop's odd types and indexes
engine = sa.create_engine(sa.make_url(sys.argv[1]).set(drivername="postgresql+psycopg"), pool_pre_ping=True)
metadata = sa.MetaData()
metadata.reflect(engine, views=True)
customers, orders = metadata.tables["customers"], metadata.tables["orders"]
assert orders.c.customer_id.references(customers.c.id)
assert "take_lock()" in sa.inspect(engine).get_view_definition("busy")

with engine.connect() as conn:
    conn.connection.driver_connection.add_notice_handler(lambda notice: print("notice:", notice.message_primary))
    print("columns:", ",".join(customers.columns.keys()))
    print("read:", conn.scalar(sa.select(customers.c.name).where(customers.c.id == 3)))
    try:
        conn.execute(orders.delete().where(orders.c.id == 1))
    except sa.exc.InternalError as error:
        print("refused:", error.orig.sqlstate, error.orig)
        conn.rollback()
    print("recovered:", conn.scalar(sa.select(sa.func.count()).select_from(customers)))
    print("asked:", conn.scalar(sa.text("/* ask: how many orders are there? */")))
    answer = sa.func.ask(sa.literal("revenue per country", literal_execute=True)).table_valued("country")
    print("subquery:", conn.scalar(sa.select(sa.func.max(answer.c.country))))
    print("sql:", conn.scalar(sa.select(sa.func.ask_sql("how many orders are there?").table_valued("sql"))))
