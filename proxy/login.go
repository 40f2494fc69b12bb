package proxy

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgjudge/pgjudge/internal/config"
	"github.com/pgjudge/pgjudge/wire"
)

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
