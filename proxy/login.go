package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"runtime/debug"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgjudge/pgjudge/internal/config"
	"github.com/pgjudge/pgjudge/judge"
	"github.com/pgjudge/pgjudge/wire"
)

// The settings that pgjudge relies on. Given at start-up, they survive RESET ALL.
const (
	readOnlySetting = "default_transaction_read_only"
	stringsSetting  = "standard_conforming_strings"

	// livenessSetting makes the server notice a closed connection while it
	// works, which stops even a statement that catches its cancel.
	livenessSetting = "client_connection_check_interval"
)

// serveClient is one connection, from its first byte to its last.
func (srv *Server) serveClient(socket net.Conn, exposed bool) {
	defer socket.Close()
	id := srv.lastID.Add(1)
	log := srv.log.With("connection", id)
	defer func() {
		if cause := recover(); cause != nil {
			srv.reportPanic(log, cause)
		}
	}()
	s := srv.greet(socket, exposed, id, log)
	if s == nil {
		return
	}
	srv.options.Metrics.ConnectionOpened()
	defer srv.options.Metrics.ConnectionClosed()
	s.run()
}

func (srv *Server) reportPanic(log *slog.Logger, cause any) {
	srv.options.Metrics.Failure("panic")
	log.Error("a bug in pgjudge ended this connection", "panic", cause, "stack", string(debug.Stack()))
}

// greet returns the session of a client that has logged in, or else nil.
func (srv *Server) greet(socket net.Conn, exposed bool, id uint64, log *slog.Logger) *session {
	settings := srv.settings.Load()
	ctx, stop := context.WithTimeout(srv.closing, settings.HardLimits.StartupTime)
	defer stop()
	disarm := context.AfterFunc(ctx, func() { _ = socket.SetDeadline(time.Now()) })
	defer disarm()

	client, err := wire.Accept(socket, settings.certificate)
	if err != nil {
		log.Debug("no start-up packet", "client", socket.RemoteAddr(), "error", err)
		return nil
	}
	if client.CancelKey != nil {
		srv.cancel(client.CancelKey)
		return nil
	}
	log = log.With("user", client.User, "database", client.Database)
	login := login{srv: srv, settings: settings, client: client, exposed: exposed}
	backend, err := login.run(ctx)
	if err == nil {
		s := newSession(&login, backend, id, log)
		if err = s.open(); err == nil && disarm() {
			return s
		}
		s.release()
	}
	if reason, told := errors.AsType[*pgconn.PgError](err); told {
		srv.options.Metrics.Failure("login")
		log.Warn("login refused", "client", socket.RemoteAddr(), "code", reason.Code, "reason", reason.Message)
		client.Reject(reason)
	} else {
		log.Debug("login abandoned", "error", err) // psql hangs up to ask for the password
	}
	return nil
}

// login decides whether a client is admitted, and connects it upstream.
type login struct {
	srv      *Server
	settings *settings
	client   *wire.Client
	exposed  bool

	user config.User
}

func (l *login) run(ctx context.Context) (*wire.Backend, error) {
	user, known := l.settings.User(l.client.User)
	l.user = user
	if !l.client.Encrypted() && (l.settings.TLS.Require || (l.exposed && !l.settings.Unsafe.AllowPlaintext)) {
		return nil, fatal("28000", "pgjudge requires TLS. Connect with sslmode=require or verify-full.")
	}
	connect := l.relay
	if !known || user.Verifier != "" {
		if err := l.verifier(known).Check(l.client); err != nil {
			return nil, err
		}
		connect = l.lend
	}
	if l.client.Database == l.srv.options.StoreDatabase || (user.Databases != nil && !slices.Contains(user.Databases, l.client.Database)) {
		return nil, fatal("42501", "pgjudge does not let user %q connect to database %q.", l.client.User, l.client.Database)
	}
	if err := l.fixSettings(); err != nil {
		return nil, err
	}
	backend, err := connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := l.verifySettings(backend.Parameters); err != nil {
		_ = backend.Socket.Close()
		return nil, err
	}
	return backend, nil
}

// verifier gives an unknown user one that cannot match, so that the exchange
// looks the same as for a wrong password.
func (l *login) verifier(known bool) wire.Verifier {
	if verifier, err := wire.ParseVerifier(l.user.Verifier); known && err == nil {
		return verifier
	}
	// The real verifiers are a secret that replicas share and restarts keep.
	var secret []byte
	for _, name := range slices.Sorted(maps.Keys(l.settings.Users)) {
		secret = append(secret, l.settings.Users[name].Verifier...)
	}
	return wire.Decoy(l.client.User, secret)
}

func (l *login) relay(ctx context.Context) (*wire.Backend, error) {
	backend, err := l.srv.upstream.Relay(ctx, l.client, l.exposed && !l.settings.Unsafe.AllowTrust)
	if errors.Is(err, wire.ErrUnchallenged) {
		return nil, fatal("28000", "pgjudge refused a login without a password: the server trusts the proxy's address, which would admit anyone. "+
			"Require a password for it in pg_hba.conf, or define users in pgjudge's config.")
	}
	return backend, err
}

// lend logs in with the upstream login of a user defined in the config.
func (l *login) lend(ctx context.Context) (*wire.Backend, error) {
	startup := l.client.Startup
	startup.User = l.role()
	backend, err := l.srv.upstream.Login(ctx, startup, l.user.UpstreamPassword)
	if refused, ok := errors.AsType[*pgconn.PgError](err); ok && (refused.Code == "28P01" || refused.Code == "28000") {
		return nil, fatal("08004", "pgjudge accepted the password, but the server refused the upstream login that its config gives user %q (%s).", l.client.User, refused.Code)
	}
	return backend, err
}

// role is who the server takes the client for.
func (l *login) role() string { return cmp.Or(l.user.UpstreamUser, l.client.User) }

// fixSettings judges the client's start-up settings, and adds the proxy's.
func (l *login) fixSettings() error {
	asked, mode, limits := l.client.Settings, l.user.Mode, l.user.Limits
	if mode == config.Block {
		delete(asked, "transaction_read_only")
		asked[readOnlySetting] = "on"
	}
	if mode != config.Observe {
		for name, value := range asked {
			if pinned, isPinned := limits.Pin[name]; isPinned && value == pinned {
				continue
			}
			refused := forbiddenSetting(limits, []string{name})
			if verdict := judge.Setting(name, value); !verdict.Passes() {
				refused = refusalOf(verdict)
			}
			if refused != nil {
				return fatal(refused.code, "%s", refused.message)
			}
		}
		asked[stringsSetting] = "on"
	}
	if limits.StatementTime > 0 {
		asked[livenessSetting] = "1s"
	}
	maps.Copy(asked, limits.Pin)
	return nil
}

// verifySettings checks that the server took the proxy's settings.
func (l *login) verifySettings(reported map[string]string) error {
	for _, name := range reliedOn(l.user.Mode) {
		if reported[name] != "on" {
			return fatal("08004", "pgjudge asked for %s=on at start-up, but the server does not report it. "+
				"Either a pooler upstream drops the parameter (put the pooler in front of pgjudge), or the server is older than PostgreSQL 14.", name)
		}
	}
	return nil
}

// reliedOn lists the settings that must stay on for a mode's guarantee to hold.
func reliedOn(mode config.Mode) []string {
	return map[config.Mode][]string{config.Block: {readOnlySetting, stringsSetting}, config.Approve: {stringsSetting}}[mode]
}

// fatal is an error that ends a connection, and that its client is shown.
func fatal(code, format string, args ...any) *pgconn.PgError {
	return &pgconn.PgError{Severity: "FATAL", Code: code, Message: fmt.Sprintf(format, args...)}
}
