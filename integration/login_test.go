package integration

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgjudge/pgjudge/internal/pgtest"
)

const loginPassword = "s3cret-pässword"

// startGuardedServer has a role for each password method, named after it.
func startGuardedServer(t *testing.T) *pgtest.DB {
	t.Helper()
	server := pgtest.Start(t, pgtest.Options{TLS: true, HBA: `
host all by_scram all scram-sha-256
host all by_md5 all md5
host all by_password all password
`})
	return server.Database(t, fmt.Sprintf(`
		CREATE ROLE by_scram LOGIN PASSWORD '%[1]s';
		CREATE ROLE by_password LOGIN PASSWORD '%[1]s';
		SET password_encryption = md5;
		CREATE ROLE by_md5 LOGIN PASSWORD '%[1]s';`, loginPassword))
}

// withTLS replaces the parameters of a URL.
func withTLS(url, parameters string) string {
	base, _, _ := strings.Cut(url, "?")
	return base + "?" + parameters
}

func verifyFull(certificate pgtest.Certificate) string {
	return "sslmode=verify-full&sslrootcert=" + certificate.CertFile
}

func tlsSection(certificate pgtest.Certificate) string {
	return fmt.Sprintf("tls: {cert: %q, key: %q}\n", certificate.CertFile, certificate.KeyFile)
}

func makeVerifier(t *testing.T, password string) string {
	t.Helper()
	made := runPgjudge(t, password+"\n", "verifier")
	wantEqual(t, made.String(), made.Status, 0)
	return strings.TrimSpace(made.Stdout)
}

func loginError(t *testing.T, url string) *pgconn.PgError {
	t.Helper()
	_, err := loginAndRead(t.Context(), url, "SELECT 1")
	refused, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		t.Fatalf("got %v, want the login refused", err)
	}
	return refused
}

func TestEveryLoginWorksOnEveryCombinationOfLegs(t *testing.T) {
	t.Parallel()
	db, certificate := startGuardedServer(t), pgtest.NewCertificate(t)
	const whoAndHow = "SELECT current_user || ' ' || ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
	clientLegs := []string{"sslmode=disable", verifyFull(certificate), verifyFull(certificate) + "&sslnegotiation=direct&max_protocol_version=3.2"}
	for upstreamLeg, encrypted := range map[string]string{"sslmode=disable": "false", "sslmode=prefer": "true", verifyFull(db.Server.Certificate): "true"} {
		p := startConfigured(t, db, tlsSection(certificate), "--upstream", withTLS(db.URL, upstreamLeg))
		for _, user := range []string{"by_scram", "by_md5", "by_password"} {
			for i, clientLeg := range clientLegs {
				what := fmt.Sprintf("%s, client %s, upstream %s", user, clientLeg, upstreamLeg)
				url := withTLS(p.URLAs(user, loginPassword), clientLeg)
				got, err := loginAndRead(t.Context(), url, whoAndHow)
				wantEqual(t, what, fmt.Sprint(got, " ", err), user+" "+encrypted+" <nil>")
				wantEqual(t, what, loginError(t, withTLS(p.URLAs(user, "wrong"), clientLeg)).Code, "28P01")
				if i < 2 { // older versions of libpq know no direct TLS
					psql := runPsql(t, url, whoAndHow)
					wantEqual(t, "psql, "+what+"\n"+psql.String(), psql.Stdout, user+" "+encrypted+"\n")
				}
			}
		}
		if strings.Contains(p.Log(), "s3cret") {
			t.Error("a password reached the log")
		}
	}
}

func TestUpstreamCredentialsAreNeverLent(t *testing.T) {
	t.Parallel()
	db, certificate := startGuardedServer(t), pgtest.NewCertificate(t)
	upstream := withTLS(db.URLAs("by_scram"), "sslmode=require")
	p := startProxyEnv(t, db, []string{"PGPASSWORD=" + loginPassword}, "--upstream", upstream, "--config", tempFile(t, "c.yaml", tlsSection(certificate)))
	for _, leg := range []string{"sslmode=disable", "sslmode=require"} {
		wantEqual(t, leg, loginError(t, withTLS(p.URLAs("by_scram", ""), leg)).Code, "28P01")
	}
}

func TestUpstreamCertificateIsVerified(t *testing.T) {
	t.Parallel()
	db := startGuardedServer(t)
	got := runPgjudge(t, "", "serve", "--listen", "127.0.0.1:0", "--upstream", withTLS(db.URL, verifyFull(pgtest.NewCertificate(t))))
	wantEqual(t, got.String(), got.Status, 1)
	wantText(t, got.Stderr, "certificate")
}

func TestNothingRunsDuringALogin(t *testing.T) {
	t.Parallel()
	db := startGuardedServer(t)
	c := dialSocket(t, startProxy(t, db).Addr)
	c.send(&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "by_password", "database": db.Name}})
	c.send(&pgproto3.Query{String: "SELECT 1"})
	wantCode(t, c.reply(), "08P01")
}

func TestUsersDefinedInTheConfig(t *testing.T) {
	t.Parallel()
	db, certificate := startGuardedServer(t), pgtest.NewCertificate(t)
	db.Exec(t, "CREATE TABLE t (n int); GRANT ALL ON t TO PUBLIC")
	const own = "the agent's own"
	config := tlsSection(certificate) + fmt.Sprintf(`
users:
  agent: {verifier: %[1]q, upstream_user: by_scram, upstream_password_env: SHOP_PASSWORD, databases: [%[2]s]}
  loader: {verifier: %[1]q, upstream_user: by_md5, upstream_password: %[3]s, mode: observe}
  stale: {verifier: %[1]q, upstream_user: by_scram, upstream_password: outdated}
  copied: {verifier: %[4]q, upstream_user: postgres}
  by_password: {}
`, makeVerifier(t, own), db.Name, loginPassword, db.Value(t, "SELECT rolpassword FROM pg_authid WHERE rolname = 'by_scram'"))
	p := startProxyEnv(t, db, []string{"SHOP_PASSWORD=" + loginPassword}, "--config", tempFile(t, "c.yaml", config))

	for _, leg := range []string{"sslmode=disable", "sslmode=require&channel_binding=require", "sslmode=require&channel_binding=disable"} {
		url := withTLS(p.URLAs("agent", own), leg)
		got, err := loginAndRead(t.Context(), url, "SELECT current_user")
		wantEqual(t, leg, fmt.Sprint(got, " ", err), "by_scram <nil>")
		psql := runPsql(t, strings.ReplaceAll(url, "+", "%20"), "SELECT current_user; INSERT INTO t VALUES (1);")
		wantText(t, psql.String(), "by_scram", "25006")
	}
	_, err := loginAndRead(t.Context(), p.URLAs("loader", own), "INSERT INTO t VALUES (1)")
	noError(t, err)
	for _, user := range []string{"copied", "by_password"} { // a verifier from pg_authid, and a relayed login
		_, err = loginAndRead(t.Context(), p.URLAs(user, loginPassword), "SELECT 1")
		noError(t, err)
	}
	wantEqual(t, "another database", loginError(t, strings.Replace(p.URLAs("agent", own), db.Name, "postgres", 1)).Code, "42501")
	wantText(t, loginError(t, p.URLAs("stale", own)).Message, "upstream login")

	wrong := loginError(t, p.URLAs("agent", "wrong"))
	for _, user := range []string{"nobody", "postgres"} {
		unknown := loginError(t, p.URLAs(user, own))
		unknown.Message = strings.Replace(unknown.Message, user, "agent", 1)
		wantEqual(t, "an unknown user", *unknown, *wrong)
	}
	for _, secret := range []string{"s3cret", "outdated", "own", "SCRAM-SHA-256$"} {
		if strings.Contains(p.Log(), secret) {
			t.Errorf("%q reached the log", secret)
		}
	}
}

func TestOffLoopbackAClientNeedsTLSAndAPassword(t *testing.T) {
	t.Parallel()
	db, certificate := startGuardedServer(t), pgtest.NewCertificate(t)
	refused := runPgjudge(t, "", "serve", "--listen", "0.0.0.0:0", "--upstream", db.URL)
	wantEqual(t, refused.String(), refused.Status, 1)
	wantText(t, refused.Stderr, "tls.cert", "unsafe.allow_plaintext")

	startExposed := func(config string) *proxyProcess {
		p := &proxyProcess{Addr: freeAddr(t), database: db.Name}
		_, port, _ := net.SplitHostPort(p.Addr)
		p.Process = startPgjudge(t, nil, "serve", "--listen", "0.0.0.0:"+port, "--upstream", db.URL, "--config", tempFile(t, "c.yaml", config))
		awaitLog(t, p, "listening")
		return p
	}
	p := startExposed(tlsSection(certificate))
	wantText(t, loginError(t, p.URLAs("by_scram", loginPassword)).Message, "requires TLS")
	wantText(t, loginError(t, withTLS(p.URLAs("postgres", ""), "sslmode=require")).Message, "without a password")
	_, err := loginAndRead(t.Context(), withTLS(p.URLAs("by_scram", loginPassword), "sslmode=require"), "SELECT 1")
	noError(t, err)

	_, err = loginAndRead(t.Context(), startExposed("unsafe: {allow_plaintext: true, allow_trust: true}").URLAs("postgres", ""), "SELECT 1")
	noError(t, err)
}
