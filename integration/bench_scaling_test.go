//go:build bench

package integration

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgjudge/pgjudge/internal/pgtest"
)

// A growth is one way for work to get larger. prepare sets up n of it, and
// returns a function that does it once and says how many seconds that took.
type growth struct {
	name    string
	small   int
	prepare func(t *testing.T, server *pgtest.Server, n int) func() float64
}

func TestBenchScaling(t *testing.T) {
	growths := []growth{
		{"Values in one new statement", 10_000, growStatement},
		{"Distinct statements", 2_000, growShapes},
		{"Connections opened and used", 50, growConnections},
		{"Tables, each with a view and a function, to the first answer", 500, growCatalog},
	}
	scaled := func(n int) int { return max(1, int(float64(n)**benchScale)) }
	server := benchServer(t, 10*scaled(50)+100)
	printHeading("Ten times the work, through pgjudge", "Work", "Size", "Time", "Ten times the size", "Ratio")
	for _, g := range growths {
		t.Run(g.name, func(t *testing.T) {
			n := scaled(g.small)
			r := inTurns([]func() float64{g.prepare(t, server, n), g.prepare(t, server, 10*n)}, func(run func() float64) float64 { return run() })
			fmt.Printf("| %s | %d | %.0f ms | %.0f ms | %.1f |\n", g.name, n, r.median(0)*1000, r.median(1)*1000, r.ratio(1, 0))
		})
	}
}

// newShapes sends statements that the verdict cache cannot know, by giving each an alias of its own.
func newShapes(t *testing.T, conn *pgconn.PgConn) func(rest string) {
	benchExec(t, conn, "SELECT 1")
	sent := 0
	return func(rest string) {
		sent++
		benchExec(t, conn, fmt.Sprintf("SELECT 1 AS shape_%d %s", sent, rest))
	}
}

func growStatement(t *testing.T, server *pgtest.Server, n int) func() float64 {
	send := newShapes(t, benchConnect(t, startProxy(t, server.Database(t)).URL))
	values := make([]string, n)
	for i := range values {
		values[i] = strconv.Itoa(1_000_000 + i)
	}
	list := "WHERE 1 IN (" + strings.Join(values, ", ") + ")"
	return func() float64 { return seconds(func() { send(list) }) }
}

// growShapes also overfills a small cache, which must keep to its bound.
func growShapes(t *testing.T, server *pgtest.Server, n int) func() float64 {
	const bound = 1 << 20
	console := freeAddr(t)
	proxy := startProxyEnv(t, server.Database(t, "CREATE TABLE items (id int)"), []string{"PGJUDGE_JUDGE_CACHE_SIZE=1MiB"}, "--http", console)
	send := newShapes(t, benchConnect(t, proxy.URL))
	return func() float64 {
		took := seconds(func() {
			for range n {
				send("FROM items WHERE id = 7")
			}
		})
		if size := metric(t, console, "pgjudge_cache_bytes"); size == 0 || size > bound {
			t.Errorf("the cache holds %.0f bytes, and its bound is %d", size, bound)
		}
		return took
	}
}

func growConnections(t *testing.T, server *pgtest.Server, n int) func() float64 {
	db := server.Database(t)
	proxy := startProxy(t, db)
	return func() float64 {
		conns := make([]*pgconn.PgConn, n)
		took := seconds(func() {
			for i := range conns {
				conns[i] = benchConnect(t, proxy.URL)
				benchExec(t, conns[i], "SELECT 1")
			}
		})
		for _, conn := range conns {
			conn.Close(t.Context())
		}
		eventually(t, "the server's processes to end", func() bool {
			return db.Value(t, "SELECT count(*) < 30 FROM pg_stat_activity") == "t"
		})
		return took
	}
}

// growCatalog times a new proxy from its start, since it may read the catalog before it listens.
func growCatalog(t *testing.T, server *pgtest.Server, n int) func() float64 {
	db := server.Database(t, fmt.Sprintf(`DO $do$ BEGIN FOR n IN 1..%d LOOP
		EXECUTE format('CREATE TABLE t%%1$s (id int CHECK (id > 0), price numeric);
		                CREATE FUNCTION f%%1$s() RETURNS bigint LANGUAGE sql AS $$SELECT count(*) FROM t%%1$s$$;
		                CREATE VIEW v%%1$s AS SELECT f%%1$s()', n);
		END LOOP; END $do$`, n), "ANALYZE")
	return func() float64 {
		var proxy *proxyProcess
		defer func() { proxy.Stop() }()
		return seconds(func() {
			proxy = startProxy(t, db)
			benchExec(t, benchConnect(t, proxy.URL), "SELECT * FROM v1")
		})
	}
}
