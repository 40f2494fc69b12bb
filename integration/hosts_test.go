package integration

import (
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgjudge/pgjudge/internal/pgtest"
)

// front does to a start-up packet what a managed host's proxy does, or returns its refusal.
type front func(parameters map[string]string) *pgproto3.ErrorResponse

func keeping(names ...string) front {
	return func(parameters map[string]string) *pgproto3.ErrorResponse {
		maps.DeleteFunc(parameters, func(name, _ string) bool {
			return name != "user" && name != "database" && !slices.Contains(names, name)
		})
		return nil
	}
}

var fronts = map[string]front{
	"none": func(map[string]string) *pgproto3.ErrorResponse { return nil },
	"Neon": func(parameters map[string]string) *pgproto3.ErrorResponse {
		keeping("application_name", "options")(parameters)
		parameters["client_encoding"] = "UTF8"
		return nil
	},
	"Supavisor": keeping(),
	"PgBouncer": func(parameters map[string]string) *pgproto3.ErrorResponse {
		for name := range parameters {
			if !slices.Contains(strings.Fields("user database application_name client_encoding datestyle timezone standard_conforming_strings"), strings.ToLower(name)) {
				return &pgproto3.ErrorResponse{Severity: "FATAL", Code: "08P01", Message: "unsupported startup parameter: " + name}
			}
		}
		return nil
	},
}

// behind returns the URL of db through a front.
func behind(t *testing.T, db *pgtest.DB, edit front) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	noError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	relay := func(client net.Conn) {
		defer client.Close()
		peer := pgproto3.NewBackend(client, client)
		first, err := peer.ReceiveStartupMessage()
		if err != nil {
			return
		}
		if startup, ok := first.(*pgproto3.StartupMessage); ok {
			if refusal := edit(startup.Parameters); refusal != nil {
				peer.Send(refusal)
				_ = peer.Flush()
				return
			}
		}
		server, err := new(net.Dialer).DialContext(t.Context(), "tcp", db.Server.Addr())
		if err != nil {
			return
		}
		packet, _ := first.Encode(nil)
		_, _ = server.Write(packet)
		go func() {
			defer server.Close()
			_, _ = io.Copy(server, client)
		}()
		_, _ = io.Copy(client, server)
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return strings.Replace(db.URL, db.Server.Addr(), listener.Addr().String(), 1)
}

const pinnedTenant = `limits: {statement_time: 1h, pin: {app.tenant: "O'Ré \\ 7", role: pg_monitor, lock_timeout: 60s}}`

// wantSettingsKept checks a proxy that has pinnedTenant.
func wantSettingsKept(t *testing.T, p *proxyProcess, mode string) {
	t.Helper()
	const (
		fixed = "SELECT current_setting('app.tenant') = U&'O''R\\00e9 \\005c 7', current_user, current_setting('lock_timeout'), current_setting('transaction_read_only')"
		own   = "SELECT current_setting('search_path'), current_setting('work_mem'), current_setting('TimeZone'), current_setting('client_encoding'), current_setting('application_name')"
		asked = `a,"B c"|7MB|Asia/Tokyo|LATIN1|report`
	)
	pinned := "t|pg_monitor|1min|" + map[bool]string{true: "on", false: "off"}[mode != "observe"]
	for range 2 { // the second login relies on what the first has learnt
		c := dialRaw(t, p.URL, "search_path", `a,"B c"`, "options", "-c work_mem=7MB", "TimeZone", "Asia/Tokyo", "client_encoding", "latin1", "application_name", "report")
		wantCode(t, c.greeting, "")
		for _, reset := range []string{
			"SELECT 1", "RESET ALL", "DISCARD ALL", "RESET ROLE", "reset App.Tenant", "SET lock_timeout TO DEFAULT", "SET TIME ZONE LOCAL",
			"RESET SESSION AUTHORIZATION", "RESET client_encoding; RESET search_path",
		} {
			c.value(reset)
			wantEqual(t, "after "+reset, c.value(fixed)+" "+c.value(own), pinned+" "+asked)
		}
		wantEqual(t, "in one string", c.value("RESET ALL; RESET ROLE; "+fixed), pinned)
		wantEqual(t, "in one batch", c.batch(slices.Concat(extendedQuery("RESET ROLE"), extendedQuery("RESET ALL"), extendedQuery(fixed))...).Rows[0], pinned)
		c.value("SET work_mem = '8MB'")
		wantCode(t, c.batch(slices.Concat(extendedQuery("RESET ALL"), extendedQuery("SELECT 1 / 0"))...), "22012")
		wantEqual(t, "after a reset whose batch failed", c.value("SHOW work_mem")+" "+c.value(fixed), "8MB "+pinned)
		if reply := c.run("SELECT set_config('role', NULL, false), current_user"); reply.Error.Code != "42501" && mode != "observe" {
			wantText(t, reply.Rows[0], "|pg_monitor")
		}
		c.value("SET work_mem = '9MB'; RESET search_path")
		wantEqual(t, "a setting that was not reset", c.value("SHOW work_mem"), "9MB")
		c.value("BEGIN; SET LOCAL work_mem TO DEFAULT")
		wantEqual(t, "a local reset", c.value("SHOW work_mem")+" "+c.value("COMMIT; SHOW work_mem"), "7MB 9MB")
		noError(t, c.socket.Close())
	}
	wantCode(t, dialRaw(t, p.URL, "work_mem", "plenty").greeting, "22023")
}

func TestSettingsArriveAndLastBehindEveryFront(t *testing.T) {
	t.Parallel()
	db := pgtest.Database(t, "CREATE TABLE t AS SELECT 1 AS n; GRANT SELECT ON t TO PUBLIC")
	for name, edit := range fronts {
		for _, mode := range []string{"block", "approve", "observe"} {
			t.Run(name+" "+mode, func(t *testing.T) {
				p := startPinned(t, db, behind(t, db, edit), mode)
				wantEqual(t, "a table", dialRaw(t, p.URL).value("TABLE t"), "1")
				wantSettingsKept(t, p, mode)
			})
		}
	}
}

func startPinned(t *testing.T, db *pgtest.DB, upstream, mode string) *proxyProcess {
	t.Helper()
	return startConfigured(t, db, pinnedTenant, "--upstream", upstream, "--mode", mode, "--http", freeAddr(t), "--http-token-file", tempFile(t, "tokens", "a-long-enough-token"))
}

func TestTheURLsOptionsAreAClientsDefaults(t *testing.T) {
	t.Parallel()
	db := pgtest.Database(t)
	for _, name := range []string{"none", "Supavisor"} {
		p := startProxy(t, db, "--upstream", behind(t, db, fronts[name])+"&options=-c%20work_mem%3D5MB%20--geqo%3Doff%20-cdefault_transaction_read_only%3Doff"+
			"&gssencmode=disable&keepalives_idle=30&tcp_user_timeout=9000&hostaddr=127.0.0.1&host="+t.TempDir())
		wantEqual(t, name, dialRaw(t, p.URL, "work_mem", "6MB").value(
			"SELECT current_setting('work_mem'), current_setting('geqo'), current_setting('transaction_read_only')"), "6MB|off|on")
	}
}

func TestClientsGoToTheServerThatSuits(t *testing.T) {
	t.Parallel()
	one, other := pgtest.Start(t, pgtest.Options{}), pgtest.Start(t, pgtest.Options{})
	first, second := one.Database(t, "CREATE VIEW place AS SELECT 'first'"), other.Database(t, "CREATE VIEW place AS SELECT 'second'")
	readOnly := func(db *pgtest.DB, value string) {
		_, err := db.Server.Exec(t.Context(), "postgres", "ALTER DATABASE "+db.Name+" SET default_transaction_read_only = "+value)
		noError(t, err)
	}
	readOnly(first, "on")
	p := startProxy(t, first, "--upstream", strings.Replace(first.URL, one.Addr(), freeAddr(t)+","+one.Addr()+","+other.Addr(), 1)+"&target_session_attrs=read-write")
	before := dialRaw(t, p.URL)
	wantEqual(t, "the writable one", before.value("TABLE place"), "second")

	readOnly(second, "on")
	wantText(t, dialRaw(t, p.URL).greeting.Error.Message, "no server suits target_session_attrs")
	readOnly(first, "off")
	wantEqual(t, "after a switch", dialRaw(t, p.URL).value("TABLE place"), "first")
	wantEqual(t, "a connection from before", before.value("TABLE place"), "second")
}

func TestTheURLsDemandsHoldForClientsLogins(t *testing.T) {
	t.Parallel()
	db, certificate := startGuardedServer(t), pgtest.NewCertificate(t)
	users := fmt.Sprintf("users: {by_scram: {}, by_md5: {}, by_password: {}, postgres: {}, lent: {verifier: %q, upstream_user: by_password, upstream_password: %s}}\n",
		makeVerifier(t, loginPassword), loginPassword)
	for demand, admitted := range map[string]string{
		"require_auth=scram-sha-256":  "by_scram",
		"require_auth=!password,!md5": "by_scram postgres",
		"require_auth=!none":          "by_scram by_md5 by_password lent",
		"channel_binding=require":     "by_scram",
	} {
		p := startProxyEnv(t, db, []string{"PGPASSWORD=" + loginPassword},
			"--upstream", withTLS(db.URLAs("by_scram"), "sslmode=require&"+demand), "--config", tempFile(t, "c.yaml", users+tlsSection(certificate)))
		for _, leg := range []string{"sslmode=disable", "sslmode=require"} {
			var got []string
			for _, user := range []string{"by_scram", "by_md5", "by_password", "postgres", "lent"} {
				if _, err := loginAndRead(t.Context(), withTLS(p.URLAs(user, loginPassword), leg), "SELECT 1"); err == nil {
					got = append(got, user)
				} else {
					wantText(t, strings.ReplaceAll(err.Error(), " ", "_"), strings.Split(demand, "=")[0])
				}
			}
			wantEqual(t, demand+", "+leg, strings.Join(got, " "), admitted)
		}
	}
}

func TestCertificateOpensTheWayAndIsNeverALogin(t *testing.T) {
	t.Parallel()
	// The server's own certificate, for the name localhost, also serves as the client's and as the authority.
	server := pgtest.Start(t, pgtest.Options{TLS: true, Settings: map[string]string{"ssl_ca_file": "server.crt"}, HBA: `
hostssl all localhost all cert
hostssl all with_both all scram-sha-256 clientcert=verify-ca
hostssl all certificate_only all trust clientcert=verify-ca
`})
	db := server.Database(t, "CREATE ROLE localhost LOGIN; CREATE ROLE certificate_only LOGIN; CREATE ROLE with_both LOGIN PASSWORD 'pw'")
	p := startConfigured(t, db, tlsSection(server.Certificate)+fmt.Sprintf(`
users: {localhost: {}, certificate_only: {}, with_both: {}, postgres: {},
  lent: {verifier: %[1]q, upstream_user: with_both, upstream_password: pw}, lent_nothing: {verifier: %[1]q, upstream_user: localhost}}`, makeVerifier(t, "pw")),
		"--upstream", withTLS(db.URLAs("localhost"), verifyFull(server.Certificate)+"&sslcert="+server.Certificate.CertFile+"&sslkey="+server.Certificate.KeyFile))
	for _, leg := range []string{"sslmode=disable", "sslmode=require"} {
		for user, want := range map[string]string{"with_both": "true", "lent": "true", "postgres": "false"} {
			got, err := loginAndRead(t.Context(), withTLS(p.URLAs(user, "pw"), leg), "SELECT (client_dn IS NOT NULL)::text FROM pg_stat_ssl WHERE pid = pg_backend_pid()")
			wantEqual(t, "whether the server saw a certificate for "+user, fmt.Sprint(got, " ", err), want+" <nil>")
		}
		wantEqual(t, "a wrong password", loginError(t, withTLS(p.URLAs("with_both", "wrong"), leg)).Code, "28P01")
		for _, user := range []string{"localhost", "certificate_only", "lent_nothing"} {
			wantText(t, "28000 08004", loginError(t, withTLS(p.URLAs(user, "pw"), leg)).Code)
		}
	}
}

func TestRotatedPasswordIsTakenFromThePasswordFile(t *testing.T) {
	t.Parallel()
	db := startGuardedServer(t)
	passfile := tempFile(t, "pgpass", "*:*:*:by_scram:"+loginPassword)
	p := startProxy(t, db, "--upstream", db.URLAs("by_scram")+"&passfile="+passfile)
	c := dialRaw(t, p.URL)
	db.Exec(t, "ALTER ROLE by_scram PASSWORD 'rotated'; CREATE TABLE t AS SELECT 1")
	noError(t, os.WriteFile(passfile, []byte("*:*:*:by_scram:rotated"), 0o600))
	db.Exec(t, "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename = 'by_scram'")
	eventually(t, "a read", func() bool { return c.run("TABLE t").Error.Code == "" })
}

func TestWrongPasswordsAreRecordedAndSlowedAndLockNobodyOut(t *testing.T) {
	t.Parallel()
	db, log := startGuardedServer(t), filepath.Join(t.TempDir(), "audit.jsonl")
	p := startProxy(t, db, "--audit", log)
	const guesses, free = 8, 5
	start := time.Now()
	for range guesses {
		wantEqual(t, "a guess", loginError(t, p.URLAs("by_md5", "hunter2")).Code, "28P01")
	}
	if took := time.Since(start); took < (guesses-free-1)*time.Second {
		t.Errorf("%d guesses took only %v", guesses, took)
	}
	connectAs(t, p.URLAs("by_scram", loginPassword))
	connectAs(t, p.URLAs("by_md5", loginPassword))
	eventually(t, "the records", func() bool { return len(auditLines(t, log)) >= guesses })
	written, err := os.ReadFile(log)
	noError(t, err)
	wantEqual(t, "failed logins", strings.Count(string(written), `"action":"login_failed"`), guesses)
	wantText(t, string(written), `"user":"by_md5"`, "28P01", "127.0.0.1:")
	wantEqual(t, "whether a guess was recorded", strings.Contains(string(written), "hunter2"), false)
}
