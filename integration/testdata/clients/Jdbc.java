import java.net.URI;
import java.sql.*;
import java.util.*;

/** The tour of clients_test.go, with pgJDBC. -Dmetabase=true plays that tool's habits. */
class Jdbc {
    static String remark = "";

    public static void main(String[] args) throws SQLException {
        URI url = URI.create(args[0]);
        String[] login = url.getUserInfo().split(":");
        String address = "jdbc:postgresql://" + url.getHost() + ":" + url.getPort() + url.getPath() + "?" + url.getRawQuery();
        try (Connection conn = DriverManager.getConnection(address, login[0], login.length > 1 ? login[1] : null)) {
            if (Boolean.getBoolean("metabase")) {
                actAsMetabase(conn);
            }
            browse(conn.getMetaData());
            conn.setAutoCommit(false);
            tour(conn);
        }
    }

    static void actAsMetabase(Connection conn) throws SQLException {
        remark = "-- Metabase:: userID: 1 queryType: native queryHash: 9f86d081884c7d65\n";
        conn.setTransactionIsolation(Connection.TRANSACTION_READ_UNCOMMITTED);
        conn.setReadOnly(true);
        conn.setReadOnly(false);
        try (Statement statement = conn.createStatement()) {
            statement.execute("SET SESSION TIMEZONE TO 'Asia/Tokyo'");
            statement.execute("SET ROLE reader");
        }
        expect("reader Asia/Tokyo read uncommitted",
            value(conn, "SELECT concat_ws(' ', current_user, current_setting('TimeZone'), current_setting('transaction_isolation'))"));
        // Its sync probes for columns like this, and a saved question becomes a subquery.
        try (ResultSet none = conn.createStatement().executeQuery(
                remark + "SELECT * FROM (SELECT * FROM ask('revenue per country')) AS \"source\" WHERE 1 <> 1 LIMIT 0")) {
            expect("total", none.getMetaData().getColumnName(2));
        }
    }

    static void browse(DatabaseMetaData meta) throws SQLException {
        expect(true, column(meta.getSchemas(), "TABLE_SCHEM").contains("other"));
        expect(true, column(meta.getTables(null, "public", "%", null), "TABLE_NAME").contains("revenue"));
        expect(true, column(meta.getFunctions(null, "public", "%"), "FUNCTION_NAME").contains("take_lock"));
        expect(true, column(meta.getIndexInfo(null, "public", "orders", false, true), "INDEX_NAME").contains("orders_customer"));
        expect(true, column(meta.getTablePrivileges(null, "public", "orders"), "PRIVILEGE").contains("SELECT"));
        expect(true, column(meta.getTypeInfo(), "TYPE_NAME").contains("order_status"));
        expect(List.of("id"), column(meta.getPrimaryKeys(null, "public", "orders"), "COLUMN_NAME"));
        expect(List.of("customers"), column(meta.getImportedKeys(null, "public", "orders"), "PKTABLE_NAME"));
        System.out.println("columns: " + String.join(",", column(meta.getColumns(null, "public", "customers", "%"), "COLUMN_NAME")));
    }

    static void tour(Connection conn) throws SQLException {
        System.out.println("read: " + value(conn, "SELECT name FROM customers WHERE id = ?", 3));
        Savepoint before = conn.setSavepoint();
        try {
            value(conn, "DELETE FROM orders WHERE id = ? RETURNING id", 1);
        } catch (SQLException error) {
            System.out.println("refused: " + error.getSQLState() + " " + error.getMessage());
            conn.rollback(before);
        }
        System.out.println("recovered: " + value(conn, "SELECT count(*) FROM customers"));
        // After five runs the driver moves to a named statement, with binary results.
        for (int run = 0; run < 7; run++) {
            System.out.println("asked: " + value(conn, "/* ask: how many orders are there? */"));
        }
        System.out.println("subquery: " + value(conn, "SELECT max(country) FROM ask('revenue per country') AS answer"));
        System.out.println("sql: " + value(conn, "SELECT sql FROM ask_sql(?)", "how many orders are there?"));

        try (Statement statement = conn.createStatement()) {
            statement.setFetchSize(30);
            expect(100, column(statement.executeQuery("SELECT id FROM orders"), "id").size());
        }
        try (ResultSet object = conn.createStatement().executeQuery("SELECT 4242::oid")) {
            object.next();
            expect("stored", new String(object.getBlob(1).getBytes(1, 6))); // by fastpath calls
        }
        conn.commit();
        expect(true, conn.isValid(30));
    }

    static String value(Connection conn, String sql, Object... params) throws SQLException {
        try (PreparedStatement statement = conn.prepareStatement(remark + sql)) {
            for (int i = 0; i < params.length; i++) {
                statement.setObject(i + 1, params[i]);
            }
            ResultSet rows = statement.executeQuery();
            for (SQLWarning notice = statement.getWarnings(); notice != null; notice = notice.getNextWarning()) {
                System.out.println("notice: " + notice.getMessage());
            }
            rows.next();
            return rows.getString(1);
        }
    }

    static List<String> column(ResultSet rows, String name) throws SQLException {
        try (rows) {
            List<String> values = new ArrayList<>();
            while (rows.next()) {
                values.add(rows.getString(name));
            }
            return values;
        }
    }

    static void expect(Object want, Object got) {
        if (!want.equals(got)) {
            throw new AssertionError("got " + got + ", want " + want);
        }
    }
}
