package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgjudge/pgjudge/internal/base/charset"
	"github.com/pgjudge/pgjudge/internal/base/pgurl"
)

const (
	// briefTimeout is how long a connection that has been idle may keep silent
	// before it is taken for dropped. The query then gets longTimeout on a new one.
	briefTimeout = 2 * time.Second
	longTimeout  = 20 * time.Second
	// redials is how often in a row an address may lead to another server, as a load balancer's does.
	redials = 8
)

// InstanceQuery tells one running server from every other, its own standbys included.
const InstanceQuery = `SELECT EXTRACT(epoch FROM pg_catalog.pg_postmaster_start_time())`

// begin sets everything for the transaction alone, so that a pooler may sit upstream.
// Only a lock on a catalog itself, as by VACUUM FULL, can meet the lock time-out.
// It is shorter than deadlock_timeout, so that it is never the other side that fails.
const begin = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL lock_timeout = '500ms'; SET LOCAL statement_timeout = '15s';
SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0;`

// Place says whose catalog is meant.
type Place struct {
	// Host is one of the URL's servers, and Instance an answer to [InstanceQuery]. Empty means any.
	Host, Instance string
	// Database is empty for the URL's.
	Database string
}

// link is a connection that is made at need, and made again when it is lost.
type link struct {
	url   *pgurl.URL
	place Place
	log   *slog.Logger
	// ended is cancelled when the link may not connect again.
	ended context.Context

	// turn holds a token while someone uses conn.
	turn      chan struct{}
	conn      *pgconn.PgConn
	connected atomic.Bool

	outage outage
}

// query runs statements in one snapshot and one round trip, and returns the rows
// of each. It waits out a brief outage.
func (l *link) query(ctx context.Context, statements ...string) (tables [][]row, err error) {
	for {
		tables, err = l.queryOnce(ctx, statements...)
		rest, retry := l.outage.retry(err)
		if !retry {
			return tables, err
		}
		select {
		case <-time.After(rest):
		case <-ctx.Done():
			return nil, fmt.Errorf("wait for the catalog: %w", ctx.Err())
		}
	}
}

func (l *link) queryOnce(ctx context.Context, statements ...string) ([][]row, error) {
	var tables [][]row
	err := l.transact(ctx, briefTimeout, func(tx *transaction) (err error) {
		tables, err = tx.commit(statements...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return tables, nil
}

// transact calls work, perhaps more than once, and work must leave no transaction open.
// If ctx ends, work goes on alone: stopping it would cost the connection, and a
// full server gives no other.
func (l *link) transact(ctx context.Context, timeout time.Duration, work func(*transaction) error) error {
	done := make(chan error, 1)
	select {
	case l.turn <- struct{}{}:
	case <-ctx.Done():
		return fmt.Errorf("wait for the catalog connection: %w", ctx.Err())
	}
	go func() {
		defer func() { <-l.turn }()
		began := Now()
		done <- l.outage.note(began, l.persist(timeout, work))
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return fmt.Errorf("wait for the catalog: %w", ctx.Err())
	}
}

// persist replaces a connection that turns out to be lost, or to lead to another server.
func (l *link) persist(timeout time.Duration, work func(*transaction) error) (err error) {
	defer contain(l.log, &err)
	if l.conn != nil {
		if err = l.attempt(timeout, work); l.conn != nil {
			return err
		}
	}
	for range redials {
		if l.conn, err = dial(l.ended, l.url, l.place); err != nil {
			break
		}
		if err = l.attempt(longTimeout, work); !errors.Is(err, ErrOtherServer) {
			break
		}
	}
	l.connected.Store(l.conn != nil)
	if l.ended.Err() != nil {
		return errClosed
	}
	return err
}

// contain turns a panic into an error, where no client's goroutine is above to do so.
func contain(log *slog.Logger, err *error) {
	if cause := recover(); cause != nil {
		log.Error("a bug in pgjudge ended a read of the catalog", "panic", cause, "stack", string(debug.Stack()))
		*err = errors.New("pgjudge met an internal error")
	}
}

// attempt drops the connection unless it is good for another transaction.
func (l *link) attempt(timeout time.Duration, work func(*transaction) error) error {
	ctx, cancel := context.WithTimeout(l.ended, timeout)
	defer cancel()
	sound := false
	defer func() {
		if !sound {
			l.drop()
		}
	}()
	err := work(&transaction{ctx: ctx, conn: l.conn, instance: l.place.Instance})
	sound = err == nil || !errors.Is(err, ErrOtherServer) && l.conn.Exec(ctx, "ROLLBACK").Close() == nil
	return err
}

func dial(ctx context.Context, url *pgurl.URL, place Place) (*pgconn.PgConn, error) {
	config, err := url.Config(place.Host)
	if err != nil {
		return nil, fmt.Errorf("connect to read the catalog: %w", err)
	}
	config.Database = cmp.Or(place.Database, config.Database)
	config.RuntimeParams["application_name"] = "pgjudge catalog"
	config.RuntimeParams["client_encoding"] = "UTF8"
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("connect to read the catalog: %w", err)
	}
	return conn, nil
}

// hangUp closes the connection, which the next query makes anew.
func (l *link) hangUp() {
	l.turn <- struct{}{}
	l.drop()
	<-l.turn
}

func (l *link) drop() {
	if l.conn != nil {
		l.connected.Store(false)
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = l.conn.Close(ctx) // it is gone either way
		l.conn = nil
	}
}

// transaction is one snapshot of the catalog, which begins with its first query.
type transaction struct {
	ctx      context.Context // it lives for one attempt
	conn     *pgconn.PgConn
	instance string
	begun    bool
}

// query runs statements in one round trip, and returns the rows of each.
func (tx *transaction) query(statements ...string) ([][]row, error) {
	stored := charset.Charset(tx.conn.ParameterStatus("server_encoding"))
	sql, raw := strings.Join(statements, ";"), stored.HasGaps()
	if !tx.begun {
		// Behind a pooler each transaction may reach another server.
		sql = InstanceQuery + ";" + sql
		if raw { // one byte that the server cannot convert would fail the whole read
			sql = "SET LOCAL client_encoding = SQL_ASCII;" + sql
		}
		sql = begin + sql
	}
	results, err := tx.conn.Exec(tx.ctx, sql).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("read the catalog: %w", err)
	}
	first := len(results) - len(statements)
	if !tx.begun && tx.instance != "" && string(results[first-1].Rows[0][0]) != tx.instance {
		return nil, ErrOtherServer
	}
	tx.begun = true
	tables := make([][]row, len(statements))
	for i, result := range results[first:] {
		tables[i] = make([]row, len(result.Rows))
		for j, values := range result.Rows {
			if tables[i][j] = values; raw {
				tables[i][j].decode(stored)
			}
		}
	}
	return tables, nil
}

// commit is query, and ends the transaction in the same round trip.
func (tx *transaction) commit(statements ...string) ([][]row, error) {
	tables, err := tx.query(append(statements[:len(statements):len(statements)], "COMMIT")...)
	if err != nil {
		return nil, err
	}
	return tables[:len(statements)], nil
}
