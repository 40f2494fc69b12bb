package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pgjudge/pgjudge/internal/approval"
)

// callTimeout bounds each use of the store.
const callTimeout = 3 * time.Second

// The first halves of two-part advisory locks. The one-part locks are the replicas'.
const (
	migrationLock int32 = 0x70676a00 + iota
	userLock
)

// Store is safe for concurrent use.
type Store struct {
	pool    *pgxpool.Pool
	logger  *slog.Logger
	stop    context.CancelFunc
	stopped chan struct{}

	mu          sync.Mutex // guards all below
	down        error      // why there is no session
	holder      int64      // the session's advisory lock
	waiters     map[string]chan approval.Decision
	onCancel    func(digest [sha256.Size]byte)
	onAbandoned func(*approval.Request)
}

// Open connects and migrates. A store that does not answer is no error, since
// reads can do without it: Open keeps trying in the background. One that
// answers and says no is a mistake in the settings.
func Open(ctx context.Context, url string, logger *slog.Logger) (*Store, error) {
	settings, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The parser's own words may quote the password.
		return nil, errors.New("the store's URL is not valid; write it like postgres://user:password@host:5432/pgjudge")
	}
	settings.ConnConfig.ConnectTimeout = callTimeout
	settings.ConnConfig.RuntimeParams["application_name"] = "pgjudge store"
	settings.ConnConfig.RuntimeParams["client_encoding"] = "UTF8"
	// Taking a lock and then counting is only sound if the count sees afresh.
	settings.ConnConfig.RuntimeParams["default_transaction_isolation"] = "read committed"
	// A replica that freezes must not keep its locks.
	settings.ConnConfig.RuntimeParams["idle_in_transaction_session_timeout"] = silenceAllowed

	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	pool, err := pgxpool.NewWithConfig(background, settings)
	if err != nil {
		stop()
		return nil, fmt.Errorf("cannot use the store: %w", err)
	}
	s := &Store{pool: pool, logger: logger, stop: stop, stopped: make(chan struct{}), waiters: map[string]chan approval.Decision{}}
	session, err := s.connect(ctx)
	if misconfigured(err) {
		stop()
		pool.Close()
		return nil, fmt.Errorf("cannot use the store: %s", strings.Join(strings.Fields(err.Error()), " "))
	} else if err != nil {
		s.lose(err)
	}
	go s.keepSession(background, session)
	return s, nil
}

// DatabaseBeside returns the name of the store's database if it is on the
// upstream server, as far as their URLs show, and else "". Whoever can write
// there can approve, so no client may be let in.
func DatabaseBeside(storeURL, upstreamURL string) (string, error) {
	store, storeErr := pgconn.ParseConfig(storeURL)
	upstream, upstreamErr := pgconn.ParseConfig(upstreamURL)
	// A URL that does not parse is reported where it is opened.
	beside := storeErr == nil && upstreamErr == nil && store.Port == upstream.Port &&
		(strings.EqualFold(store.Host, upstream.Host) || isLocal(store.Host) && isLocal(upstream.Host))
	if !beside {
		return "", nil
	}
	name := cmp.Or(store.Database, store.User)
	if name == cmp.Or(upstream.Database, upstream.User) {
		return "", fmt.Errorf("--store names the upstream database %q; the store needs one of its own: CREATE DATABASE pgjudge", name)
	}
	return name, nil
}

func isLocal(host string) bool {
	return host == "localhost" || strings.HasPrefix(host, "/") || net.ParseIP(host).IsLoopback()
}

// misconfigured tells a server's refusal from one that is starting, stopping or full.
func misconfigured(err error) bool {
	server, answered := errors.AsType[*pgconn.PgError](err)
	return errors.Is(err, errNewerSchema) || answered && !strings.HasPrefix(server.Code, "57") && !strings.HasPrefix(server.Code, "53")
}

// Close ends the session, and with it this replica's requests.
func (s *Store) Close() {
	s.stop()
	<-s.stopped
	s.pool.Close()
}

// Err returns why the store is down, or nil.
func (s *Store) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.down
}

// call runs one use of the store, unless it is known to be down.
func (s *Store) call(ctx context.Context, use func(context.Context) error) error {
	if err := s.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return use(ctx)
}

func (s *Store) exec(ctx context.Context, sql string, args ...any) error {
	return s.call(ctx, func(ctx context.Context) error {
		_, err := s.pool.Exec(ctx, sql, args...)
		return err
	})
}

// column returns the values of a query's one column.
func column[T any](ctx context.Context, s *Store, sql string, args ...any) (values []T, err error) {
	err = s.call(ctx, func(ctx context.Context) error {
		rows, err := s.pool.Query(ctx, sql, args...)
		if err == nil {
			values, err = pgx.CollectRows(rows, pgx.RowTo[T])
		}
		return err
	})
	return values, err
}
