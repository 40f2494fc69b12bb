package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgjudge/pgjudge/internal/approval"
	"github.com/pgjudge/pgjudge/internal/audit"
	"github.com/pgjudge/pgjudge/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

var (
	quiet    = slog.New(slog.DiscardHandler)
	approved = approval.Decision{Action: audit.Approved, Approver: "alice", Comment: "fine"}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, db *pgtest.DB) *Store {
	t.Helper()
	s, err := Open(t.Context(), db.URL, quiet)
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

func request(id string, expiry time.Duration) *approval.Request {
	now := time.Now()
	return &approval.Request{ID: id, User: "app", SQL: "DELETE FROM t", Params: []*string{new("nul\x00")}, Created: now, Expires: now.Add(expiry)}
}

func hold(t *testing.T, s *Store, id string) <-chan approval.Decision {
	t.Helper()
	decided, err := s.Hold(t.Context(), request(id, time.Minute), 10)
	must(t, err)
	return decided
}

func pending(t *testing.T, s *Store) []*approval.Request {
	t.Helper()
	requests, err := s.Pending(t.Context())
	must(t, err)
	return requests
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting")
		}
	}
}

func TestADecisionCrossesReplicasOnce(t *testing.T) {
	db := pgtest.Database(t)
	a, b := open(t, db), open(t, db)
	decided := hold(t, a, "one")
	if seen := pending(t, b); len(seen) != 1 || *seen[0].Params[0] != "nul\x00" {
		t.Fatalf("the other replica sees %v", seen)
	}
	db.Exec(t, "NOTIFY "+decisionChannel+", 'one'")
	must(t, b.Settle(t.Context(), "one", approved))
	if got := <-decided; got != approved {
		t.Errorf("got %+v", got)
	}
	late := a.Settle(t.Context(), "one", approval.Decision{Action: audit.Expired})
	if earlier, ok := errors.AsType[*approval.SettledError](late); !ok || earlier.Decision != approved {
		t.Errorf("a second decision got %v", late)
	}
	if err := b.Settle(t.Context(), "other", approved); !errors.Is(err, approval.ErrUnknown) {
		t.Errorf("an unknown id got %v", err)
	}
	if kept := db.Value(t, "SELECT count(request) FROM pgjudge.approvals"); kept != "0" {
		t.Error("a decided request's rows and values are still stored")
	}
}

func TestAnExpiredRequestCannotBeApproved(t *testing.T) {
	s := open(t, pgtest.Database(t))
	_, err := s.Hold(t.Context(), request("old", time.Microsecond), 1)
	must(t, err)
	if err := s.Settle(t.Context(), "old", approved); err == nil || err.Error() != "the request has expired" || len(pending(t, s)) != 0 {
		t.Errorf("got %v", err)
	}
}

func TestTheBoundHoldsOverReplicasThatStartTogether(t *testing.T) {
	db := pgtest.Database(t)
	var accepted atomic.Int32
	var replicas sync.WaitGroup
	for i := range 5 {
		replicas.Go(func() {
			s, err := Open(t.Context(), db.URL, quiet)
			if err == nil {
				t.Cleanup(s.Close)
				_, err = s.Hold(t.Context(), request(fmt.Sprint(i), time.Minute), 2)
			}
			if err == nil {
				accepted.Add(1)
			} else if !errors.Is(err, approval.ErrTooMany) {
				t.Error(err)
			}
		})
	}
	replicas.Wait()
	if accepted.Load() != 2 {
		t.Errorf("%d were accepted, want 2", accepted.Load())
	}
}

func TestALostSessionEndsItsRequestsForGood(t *testing.T) {
	db := pgtest.Database(t)
	s := open(t, db)
	abandoned := make(chan string, 1)
	s.OnAbandoned(func(r *approval.Request) { abandoned <- r.ID })
	decided := hold(t, s, "one")
	db.Exec(t, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()")
	if decision, open := <-decided; open {
		t.Errorf("got %+v", decision)
	}
	eventually(t, func() bool { return s.Err() == nil })
	if err := s.Settle(t.Context(), "one", approved); err == nil || len(pending(t, s)) != 0 || <-abandoned != "one" {
		t.Errorf("the request came back: %v", err)
	}
	decided = hold(t, s, "two")
	must(t, s.Settle(t.Context(), "two", approved))
	if got := <-decided; got != approved {
		t.Errorf("after reconnecting, got %+v", got)
	}
}

func TestOpinionsNotesAndCancelsAreShared(t *testing.T) {
	db, ctx := pgtest.Database(t), t.Context()
	a, b := open(t, db), open(t, db)

	must(t, errors.Join(a.SaveOpinion(ctx, "h", "write"), b.SaveOpinion(ctx, "h", "read")))
	answer, found, err := b.Opinion(ctx, "h")
	if _, other, _ := b.Opinion(ctx, "other"); answer != "write" || !found || other || err != nil {
		t.Errorf("the opinion is %q, %v", answer, err)
	}

	long := strings.Repeat("long ", 5000)
	for _, note := range []string{"z'); --", "forgotten", long, "z'); --"} {
		must(t, a.AddNote(ctx, "shop", "app", note))
	}
	must(t, errors.Join(a.AddNote(ctx, "shop", "bob", "his"), a.AddNote(ctx, "dev", "app", "elsewhere"), b.RemoveNote(ctx, "shop", "app", "forgotten")))
	if notes, err := b.Notes(ctx, "shop", "app"); !slices.Equal(notes, []string{"z'); --", long}) {
		t.Errorf("the notes are %.20q, %v", notes, err)
	}

	digests := make(chan [sha256.Size]byte, 1)
	b.OnCancel(func(digest [sha256.Size]byte) { digests <- digest })
	db.Exec(t, "NOTIFY "+cancelChannel+", 'abcd'")
	must(t, a.PublishCancel(ctx, []byte("key")))
	if <-digests != sha256.Sum256([]byte("key")) {
		t.Error("the digest is not the key's")
	}
}

func TestMigrationsRunOnceInOrderAndWhole(t *testing.T) {
	db := pgtest.Database(t)
	conn, err := pgx.Connect(t.Context(), db.URL)
	must(t, err)
	defer conn.Close(t.Context())
	must(t, migrate(t.Context(), conn, migrations))

	next := fstest.MapFS{"migrations/900.sql": {Data: []byte("CREATE TABLE pgjudge.next ()")}, "migrations/901.sql": {Data: []byte("nonsense")}}
	released, _ := fs.Glob(migrations, "migrations/*")
	for _, name := range released {
		next[name] = &fstest.MapFile{Data: []byte("this must not run again")}
	}
	if err := migrate(t.Context(), conn, next); err == nil || !strings.Contains(err.Error(), "901.sql") {
		t.Errorf("a broken migration gave %v", err)
	}
	delete(next, "migrations/901.sql")
	must(t, migrate(t.Context(), conn, next))
	if _, err := Open(t.Context(), db.URL, quiet); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a newer schema gave %v", err)
	}
}

func TestAMistakeInTheURLIsOneLineWithoutThePassword(t *testing.T) {
	db := pgtest.Database(t)
	for url, want := range map[string]string{
		"postgres://u:hunter2@localhost:port/db":                           "not valid",
		strings.Replace(db.URL, db.Name, "missing", 1):                     `"missing" does not exist`,
		strings.Replace(db.URLAs("nobody"), "nobody", "nobody:hunter2", 1): `"nobody" does not exist`,
	} {
		_, err := Open(t.Context(), url, quiet)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestDatabaseBeside(t *testing.T) {
	const upstream = "postgres://u@localhost:5432/shop"
	for url, want := range map[string]string{
		"postgres://u@127.0.0.1:5432/pgjudge": "pgjudge", "postgres://u@localhost:5433/shop": "", "postgres://u@db.example:5432/shop": "",
	} {
		if got, err := DatabaseBeside(url, upstream); got != want || err != nil {
			t.Errorf("%s: got %q, %v", url, got, err)
		}
	}
	if _, err := DatabaseBeside(upstream, upstream); err == nil {
		t.Error("the upstream database was accepted as the store")
	}
}
