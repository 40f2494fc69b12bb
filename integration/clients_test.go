package integration

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/lib/pq"

	"github.com/pgjudge/pgjudge/internal/pgtest"
)

// Every client takes the same tour: it browses the schema, runs a parameterised
// read, is refused a write and recovers, and asks a question in each form. It
// reports each step on a line, and these lines must be among them.
var tourSteps = []string{
	`^columns: id,name,country,last_update,tags,prefs$`,
	`^read: customer 3$`,
	`^refused: 25006 .*pgjudge refused a write`,
	`^recovered: 20$`,
	`^asked: 100$`,
	`(?i)notice: .*SELECT count\(\*\) AS orders FROM orders`,
	`^subquery: JP$`,
	`^sql: SELECT count\(\*\) AS orders FROM orders$`,
}

const tourKnowledge = `
examples:
  - {question: "How many orders are there?", sql: SELECT count(*) AS orders FROM orders}
  - {question: Revenue per country, sql: "SELECT country, total FROM revenue ORDER BY country"}
`

// A tourClient takes the tour at a URL, and returns its report.
type tourClient struct {
	name string
	tour func(t *testing.T, url string) string
}

// A tourRoute starts a proxy with flags before a new shop, and returns the URL for a client.
type tourRoute struct {
	name string
	open func(t *testing.T, flags ...string) (db *pgtest.DB, proxy *proxyProcess, url string)
}

// Tests with the tag "clients" add to these.
var (
	tourClients = []tourClient{
		{"psql", func(t *testing.T, url string) string {
			return succeeded(t, runPsql(t, url, "", "--file=testdata/clients/tour.psql"))
		}},
		{"pgx", pgxTour(pgx.QueryExecModeCacheStatement)},
		{"pgx unnamed statements", pgxTour(pgx.QueryExecModeDescribeExec)},
		{"pgx simple protocol", pgxTour(pgx.QueryExecModeSimpleProtocol)},
		{"lib-pq", pqTour},
	}
	tourRoutes = []tourRoute{{"plain", plainRoute}, {"TLS and SCRAM on both legs", secureRoute}}
)

func TestClientsTakeTheTour(t *testing.T) {
	for _, route := range tourRoutes {
		t.Run(route.name, func(t *testing.T) {
			audit := filepath.Join(t.TempDir(), "audit.jsonl")
			db, proxy, url := route.open(t, "--audit", audit, "--knowledge", tempFile(t, "knowledge.yaml", tourKnowledge))
			tours := 0
			for _, client := range tourClients {
				t.Run(client.name, func(t *testing.T) {
					tours++
					checkTour(t, client.tour(t, url))
				})
			}
			if left := db.Value(t, "SELECT count(*) FROM orders"); left != "100" {
				t.Errorf("%s orders are left", left)
			}

			// A driver may swallow the refusal of a statement of its own, but the audit log has it.
			noError(t, proxy.Signal(os.Interrupt))
			awaitExit(t, proxy.Process)
			if refused := refusedIn(t, audit); len(refused) != tours {
				t.Errorf("%d tours, each with one write, but these were refused: %q", tours, refused)
			}
		})
	}
}

func checkTour(t *testing.T, report string) {
	t.Helper()
	for _, step := range tourSteps {
		if !regexp.MustCompile("(?m)" + step).MatchString(report) {
			t.Fatalf("no line matches %s in:\n%s", step, report)
		}
	}
}

func refusedIn(t *testing.T, audit string) (statements []string) {
	log, err := os.ReadFile(audit)
	noError(t, err)
	for line := range strings.Lines(string(log)) {
		var record struct{ SQL, Action string }
		noError(t, json.Unmarshal([]byte(line), &record))
		if record.Action == "refused" {
			statements = append(statements, record.SQL)
		}
	}
	return statements
}

func plainRoute(t *testing.T, flags ...string) (*pgtest.DB, *proxyProcess, string) {
	db := pgtest.Database(t, pgtest.Shop)
	proxy := startProxy(t, db, flags...)
	return db, proxy, proxy.URL
}

func secureRoute(t *testing.T, flags ...string) (*pgtest.DB, *proxyProcess, string) {
	server := pgtest.Start(t, pgtest.Options{TLS: true, HBA: "hostssl all app all scram-sha-256\nhostnossl all app all reject"})
	db := server.Database(t, pgtest.Shop, "ALTER ROLE app PASSWORD 'open-sesame'; GRANT reader TO app")
	own := pgtest.NewCertificate(t)
	verified := func(url, root string) string {
		return strings.Replace(url, "sslmode=disable", "sslmode=verify-full&sslrootcert="+root, 1)
	}
	config := tempFile(t, "pgjudge.yaml", fmt.Sprintf("tls: {cert: %q, key: %q, require: true}", own.CertFile, own.KeyFile))
	proxy := startProxy(t, db, append(flags, "--config", config, "--upstream", verified(db.URL, server.Certificate.CertFile))...)
	// By name, since node-postgres cannot verify an address.
	url := strings.Replace(proxy.URLAs("app", "open-sesame"), "127.0.0.1", "localhost", 1)
	return db, proxy, verified(url, own.CertFile)
}

// succeeded returns all that a program printed, and fails the test if the program failed.
func succeeded(t testing.TB, o outcome) string {
	t.Helper()
	if o.Status != 0 {
		t.Fatal(o)
	}
	return o.Stdout + o.Stderr
}

func pgxTour(mode pgx.QueryExecMode) func(*testing.T, string) string {
	return func(t *testing.T, url string) string {
		var report strings.Builder
		config, err := pgx.ParseConfig(url)
		noError(t, err)
		config.DefaultQueryExecMode = mode
		config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) { fmt.Fprintln(&report, "notice:", notice.Message) }
		sqlTour(t, stdlib.OpenDB(*config), &report)
		return report.String()
	}
}

func pqTour(t *testing.T, url string) string {
	var report strings.Builder
	connector, err := pq.NewConnector(url)
	noError(t, err)
	notices := func(notice *pq.Error) { fmt.Fprintln(&report, "notice:", notice.Message) }
	sqlTour(t, sql.OpenDB(pq.ConnectorWithNoticeHandler(connector, notices)), &report)
	return report.String()
}

func sqlTour(t *testing.T, db *sql.DB, report *strings.Builder) {
	defer db.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	noError(t, db.PingContext(ctx))
	step := func(name, query string, args ...any) {
		t.Helper()
		var value string
		noError(t, db.QueryRowContext(ctx, query, args...).Scan(&value))
		fmt.Fprintf(report, "%s: %s\n", name, value)
	}

	step("columns", "SELECT string_agg(column_name, ',' ORDER BY ordinal_position) FROM information_schema.columns WHERE table_name = $1", "customers")
	step("read", "SELECT name FROM customers WHERE id = $1", 3)
	tx, err := db.BeginTx(ctx, nil)
	noError(t, err)
	_, err = tx.ExecContext(ctx, "DELETE FROM orders WHERE id = $1", 1)
	var refusal interface{ SQLState() string }
	if errors.As(err, &refusal) {
		fmt.Fprintln(report, "refused:", refusal.SQLState(), err)
	}
	noError(t, tx.Rollback())
	step("recovered", "SELECT count(*) FROM customers")
	for range 2 { // the second may reuse a prepared statement
		step("asked", "/* ask: how many orders are there? */")
	}
	step("subquery", "SELECT max(country) FROM ask('revenue per country') AS answer")
	step("sql", "SELECT sql FROM ask_sql($1)", "how many orders are there?")
}

func TestClientsPgDumpGetsWhatItGetsDirectly(t *testing.T) {
	db := pgtest.Database(t, pgtest.Shop)
	proxy := startProxy(t, db)
	// Recent versions fence a dump with a random key.
	fence := regexp.MustCompile(`(?m)^\\(un)?restrict .*$`)
	run := func(program string, args ...string) string {
		return fence.ReplaceAllString(succeeded(t, runProgram(t, "", pgtest.Program(t, program), args...)), "")
	}
	inParallel := func(url string) string {
		archive := filepath.Join(t.TempDir(), "archive")
		run("pg_dump", "--jobs=3", "--format=directory", "--file="+archive, url)
		return run("pg_restore", "--file=-", archive)
	}
	for name, dump := range map[string]func(url string) string{
		"plain":    func(url string) string { return run("pg_dump", url) },
		"parallel": inParallel,
		// This form plans a SELECT of each table, and planning those in corner would take a lock.
		"inserts": func(url string) string {
			return run("pg_dump", "--inserts", "--serializable-deferrable", "--exclude-schema=corner", url)
		},
	} {
		direct, through := dump(db.URL), dump(proxy.URL)
		if !strings.Contains(direct, "customer 20") || through != direct {
			t.Errorf("%s: %d bytes through the proxy differ from the %d dumped directly", name, len(through), len(direct))
		}
	}
}

func TestClientsSeeAReadOnlyServer(t *testing.T) {
	proxy := startProxy(t, pgtest.Database(t))
	for wanted, accepted := range map[string]bool{"any": true, "read-only": true, "primary": true, "read-write": false} {
		if o := runPsql(t, proxy.URL+"&target_session_attrs="+wanted, "SELECT 1"); (o.Stdout == "1\n") != accepted {
			t.Errorf("target_session_attrs=%s: %v", wanted, o)
		}
	}
}
