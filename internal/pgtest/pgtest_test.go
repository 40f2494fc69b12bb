package pgtest_test

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgjudge/pgjudge/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestDatabasesDoNotShareRows(t *testing.T) {
	emptied, whole := pgtest.Database(t, pgtest.Shop, "DELETE FROM notes"), pgtest.Database(t, pgtest.Shop)
	const count = "SELECT count(*) FROM notes"
	if a, b := emptied.Value(t, count), whole.Value(t, count); a != "0" || b != "2" {
		t.Errorf("the databases hold %s and %s notes, want 0 and 2", a, b)
	}
}

func TestPrivateServerKeepsItsOptionsAcrossARestart(t *testing.T) {
	server := pgtest.Start(t, pgtest.Options{TLS: true, HBA: "host all banned all reject", Settings: map[string]string{"cluster_name": `it's \ mine`}})
	db := server.Database(t, "CREATE ROLE banned LOGIN")
	server.Restart(t)

	if got := db.Value(t, "SHOW cluster_name"); got != `it's \ mine` {
		t.Errorf("cluster_name = %q", got)
	}
	if _, err := pgconn.Connect(t.Context(), db.URLAs("banned")); err == nil || !strings.Contains(err.Error(), "28000") {
		t.Errorf("the banned role's login: %v", err)
	}
	conn, err := pgconn.Connect(t.Context(), strings.Replace(db.URL, "disable", "verify-full&sslrootcert="+server.Certificate.CertFile, 1))
	if err != nil {
		t.Fatal(err)
	}
	conn.Close(t.Context())
}
