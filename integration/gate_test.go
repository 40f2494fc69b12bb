package integration

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgjudge/pgjudge/internal/approval"
	"github.com/pgjudge/pgjudge/internal/pgtest"
)

const (
	alicesToken = "a-token-that-only-alice-has"
	bobsToken   = "a-token-that-only-bob-has"
)

// gate is a proxy in approve mode, with its API and its audit log.
type gate struct {
	*proxyProcess
	db                                 *pgtest.DB
	http, tokenFile, auditFile, config string
}

// startGate takes the text of a config file. A flag given here outranks its own.
func startGate(t *testing.T, db *pgtest.DB, config string, flags ...string) *gate {
	t.Helper()
	g := &gate{
		db: db, auditFile: filepath.Join(t.TempDir(), "audit.jsonl"), config: tempFile(t, "pgjudge.yaml", config),
		tokenFile: tempFile(t, "tokens", "alice "+alicesToken+"\nbob "+bobsToken+"\n"),
	}
	g.proxyProcess = startProxy(t, db, append([]string{
		"--mode=approve", "--http=127.0.0.1:0", "--http-token-file=" + g.tokenFile, "--audit=" + g.auditFile, "--config=" + g.config,
	}, flags...)...)
	awaitLog(t, g, `"serving HTTP" url=http://`)
	_, rest, _ := strings.Cut(g.Log(), `"serving HTTP" url=http://`)
	g.http, _, _ = strings.Cut(rest, " ")
	return g
}

// call makes a request like "GET /readyz".
func (g *gate) call(t *testing.T, token, route string) (status int, body string) {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+g.http+path, nil)
	noError(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	noError(t, err)
	defer response.Body.Close()
	raw, err := io.ReadAll(response.Body)
	noError(t, err)
	return response.StatusCode, string(raw)
}

// pending waits until count requests are.
func (g *gate) pending(t *testing.T, count int) (requests []*approval.Request) {
	t.Helper()
	eventually(t, fmt.Sprint(count, " pending requests"), func() bool {
		requests = nil
		status, body := g.call(t, alicesToken, "GET /api/approvals")
		return status == http.StatusOK && json.Unmarshal([]byte(body), &requests) == nil && len(requests) == count
	})
	return requests
}

// decide has alice "approve" or "deny" the one pending request, and returns it.
func (g *gate) decide(t *testing.T, decision string) *approval.Request {
	t.Helper()
	request := g.pending(t, 1)[0]
	if status, body := g.call(t, alicesToken, "POST /api/approvals/"+request.ID+"/"+decision); status != http.StatusOK {
		t.Fatalf("%s gave %d %s", decision, status, body)
	}
	return request
}

// audited waits until a line of the log holds all the parts.
func (g *gate) audited(t *testing.T, parts ...string) {
	t.Helper()
	eventually(t, fmt.Sprint("a record with ", parts), func() bool {
		raw, _ := os.ReadFile(g.auditFile)
		for line := range strings.Lines(string(raw)) {
			if containsEach(line, parts...) {
				return true
			}
		}
		return false
	})
}

// holds checks a value, as a direct connection sees it.
func (g *gate) holds(t *testing.T, sql, want string) {
	t.Helper()
	if got := g.db.Value(t, sql); got != want {
		t.Errorf("%s gives %s, want %s", sql, got, want)
	}
}

func containsEach(text string, parts ...string) bool {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return false
		}
	}
	return true
}

// writer is a client whose statements may wait. Each ends as its command tag or its SQLSTATE.
type writer struct {
	*pgx.Conn
	t       *testing.T
	notices chan string
}

func (g *gate) connect(t *testing.T, user string, mode pgx.QueryExecMode) *writer {
	t.Helper()
	w := &writer{t: t, notices: make(chan string, 100)}
	settings, err := pgx.ParseConfig(g.URLAs(user, ""))
	noError(t, err)
	settings.DefaultQueryExecMode = mode
	settings.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) { w.notices <- notice.Message }
	w.Conn, err = pgx.ConnectConfig(t.Context(), settings)
	noError(t, err)
	t.Cleanup(func() { _ = w.PgConn().Conn().Close() })
	return w
}

// onBothProtocols runs a test with Query, and with named statements and binary values.
func onBothProtocols(t *testing.T, test func(t *testing.T, mode pgx.QueryExecMode)) {
	t.Run("simple", func(t *testing.T) { test(t, pgx.QueryExecModeSimpleProtocol) })
	t.Run("extended", func(t *testing.T) { test(t, pgx.QueryExecModeCacheStatement) })
}

// start returns a function that waits for the work to end, and checks how it did.
func (w *writer) start(what string, work func(context.Context) (pgconn.CommandTag, error)) (expect func(want string)) {
	ended := make(chan string, 1)
	var failure error
	go func() {
		ctx, cancel := context.WithTimeout(w.t.Context(), patience)
		defer cancel()
		tag, err := work(ctx)
		failure = err
		if server, ok := errors.AsType[*pgconn.PgError](err); ok {
			ended <- server.Code
		} else if err != nil {
			ended <- "cut off"
		} else {
			ended <- tag.String()
		}
	}()
	return func(want string) {
		w.t.Helper()
		if got := <-ended; got != want {
			w.t.Fatalf("%s: got %s (%v), want %s", what, got, failure, want)
		}
	}
}

func (w *writer) send(sql string, args ...any) (expect func(want string)) {
	return w.start(sql, func(ctx context.Context) (pgconn.CommandTag, error) {
		// Exec would turn to the simple protocol where there are no arguments.
		rows, _ := w.Query(ctx, sql, args...)
		rows.Close()
		return rows.CommandTag(), rows.Err()
	})
}

func (w *writer) inState(want byte) {
	w.t.Helper()
	if got := w.PgConn().TxStatus(); got != want {
		w.t.Errorf("the transaction's status is %c, want %c", got, want)
	}
}
