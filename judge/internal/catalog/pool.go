package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// linger is how long a connection outlives its database's last client. DROP
	// DATABASE waits 5 seconds for other connections to go.
	linger = time.Second
	// keep is how long the snapshot does, for clients that connect for each statement.
	keep = 5 * time.Minute
)

// Pool holds a source for each database in use on one server.
type Pool struct {
	config *pgconn.Config
	log    *slog.Logger

	ended   context.Context // the pool's lifetime
	end     context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex // guards sources, and the holder of each
	sources map[string]*Source
}

// holder is a pool's record of who uses a source.
type holder struct {
	users int
	// idle fires some time after the last user has left.
	idle *time.Timer
}

// NewPool checks the URL. It does not connect.
func NewPool(url string, log *slog.Logger) (*Pool, error) {
	config, err := pgconn.ParseConfig(url)
	if err != nil { // its text may quote the password
		return nil, errors.New("the upstream URL is not valid; it looks like postgres://user:password@host:5432/database")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.RuntimeParams["application_name"] = "pgjudge catalog"
	config.RuntimeParams["client_encoding"] = "UTF8"
	ended, end := context.WithCancel(context.Background())
	return &Pool{config: config, log: log, ended: ended, end: end, sources: map[string]*Source{}}, nil
}

// Ping reports whether the server accepts the URL's credentials.
func (p *Pool) Ping(ctx context.Context) error {
	conn, err := pgconn.ConnectConfig(ctx, p.config)
	if err != nil {
		return fmt.Errorf("reach the upstream server: %w", err)
	}
	_ = conn.Close(ctx) // the login was the test
	return nil
}

// Acquire returns a database's source, or the URL's for "". It does not block
// on the server. Call Release when done.
func (p *Pool) Acquire(database string) *Source {
	database = cmp.Or(database, p.config.Database, p.config.User)
	p.mu.Lock()
	defer p.mu.Unlock()
	source := p.sources[database]
	if source == nil {
		config := p.config.Copy()
		config.Database = database
		source = &Source{
			link: &link{config: config, turn: make(chan struct{}, 1), ended: p.ended},
			log:  p.log.With("database", database),
			wake: make(chan struct{}, 1), next: make(chan struct{}),
			holder: holder{idle: time.NewTimer(keep)},
		}
		p.sources[database] = source
		if p.ended.Err() == nil {
			p.running.Go(func() { p.serve(database, source) })
		}
	}
	source.holder.users++
	source.holder.idle.Stop()
	return source
}

// Release ends one use of a source.
func (p *Pool) Release(source *Source) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if source.holder.users--; source.holder.users == 0 {
		source.holder.idle.Reset(linger)
	}
}

// Close ends every source, and waits for their connections to close.
func (p *Pool) Close() {
	p.mu.Lock()
	p.end()
	p.mu.Unlock()
	p.running.Wait()
}

func (p *Pool) serve(database string, source *Source) {
	defer source.link.hangUp()
	lastUse := Now()
	for {
		select {
		case <-source.wake:
			source.check()
			lastUse = Now()
		case <-source.holder.idle.C:
			source.link.hangUp()
			if p.retire(database, source, lastUse) {
				return
			}
		case <-p.ended.Done():
			return
		}
	}
}

// retire forgets a source that has long been unused.
func (p *Pool) retire(database string, source *Source, lastUse Instant) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if source.holder.users > 0 {
		return false
	}
	if lastUse > Now().minus(keep) {
		source.holder.idle.Reset(keep)
		return false
	}
	delete(p.sources, database)
	return true
}
