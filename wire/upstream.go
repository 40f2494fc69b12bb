package wire

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

const defaultConnectTimeout = 10 * time.Second

// Upstream is the way to a PostgreSQL server. It keeps a URL's addresses and
// TLS settings, and none of its credentials: no user, password or client
// certificate from the URL is ever used for a client.
type Upstream struct {
	config *pgconn.Config
	routes []route // in the order to try them
}

// route is one address, with or without TLS. sslmode=prefer makes two.
type route = pgconn.FallbackConfig

// NewUpstream reads a connection string in either of libpq's forms. Its error
// never quotes the string, which may hold a password.
func NewUpstream(url string) (*Upstream, error) {
	config, err := pgconn.ParseConfig(url)
	if err != nil {
		return nil, describeBadURL(err)
	}
	if config.ValidateConnect != nil {
		return nil, errors.New("target_session_attrs is not supported in the upstream URL; name the server itself")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = defaultConnectTimeout
	}
	config.User, config.Password, config.SSLCertMode, config.RequireAuth = "", "", "disable", ""
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		return Tune(conn), err
	}
	upstream := &Upstream{config: config}
	first := &route{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}
	for _, route := range append([]*route{first}, config.Fallbacks...) {
		if route.TLSConfig != nil {
			route.TLSConfig.Certificates, route.TLSConfig.GetClientCertificate = nil, nil
		}
		upstream.routes = append(upstream.routes, *route)
	}
	return upstream, nil
}

// dial connects, and completes the TLS handshake if the route has one.
func (u *Upstream) dial(ctx context.Context, route route) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, u.config.ConnectTimeout)
	defer cancel()
	network, address := pgconn.NetworkAddress(route.Host, route.Port)
	socket, err := u.config.DialFunc(ctx, network, address)
	if err != nil || route.TLSConfig == nil {
		return socket, err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	if u.config.SSLNegotiation != "direct" {
		err = requestTLS(socket)
	}
	secured := tls.Client(socket, route.TLSConfig)
	if err == nil {
		err = secured.HandshakeContext(ctx)
	}
	if err != nil {
		_ = socket.Close()
		return nil, fmt.Errorf("TLS to %s: %w", address, err)
	}
	return secured, nil
}

func requestTLS(socket net.Conn) error {
	if err := newWriter(socket).sendNow(&pgproto3.SSLRequest{}); err != nil {
		return err
	}
	var answer [1]byte
	if _, err := io.ReadFull(socket, answer[:]); err != nil {
		return err
	}
	if answer[0] != 'S' {
		return errors.New("the server does not offer it")
	}
	return nil
}

// Cancel passes on a cancel request for a connection that this process does
// not hold, as when another replica does.
func (u *Upstream) Cancel(ctx context.Context, key []byte) error {
	var errs []error
	for _, route := range u.routes {
		err := u.cancel(ctx, route, key)
		if err == nil {
			return nil
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// cancel returns once the server has closed the connection, which it does
// after signalling the backend. So the cancel cannot hit a later statement.
func (u *Upstream) cancel(ctx context.Context, route route, key []byte) error {
	if len(key) <= 4 {
		return errors.New("the server gave no cancel key")
	}
	socket, err := u.dial(ctx, route)
	if err != nil {
		return err
	}
	defer socket.Close()
	if err := socket.SetDeadline(time.Now().Add(u.config.ConnectTimeout)); err != nil {
		return err
	}
	request := &pgproto3.CancelRequest{ProcessID: binary.BigEndian.Uint32(key), SecretKey: key[4:]}
	if err := newWriter(socket).sendNow(request); err != nil {
		return err
	}
	_, _ = socket.Read(make([]byte, 1)) // any outcome means that the server is done
	return nil
}
