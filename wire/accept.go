package wire

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/jackc/pgx/v5/pgconn"
)

// The codes that stand in place of a protocol version.
const (
	cancelCode = 80877102
	sslCode    = 80877103
	gssCode    = 80877104
)

const (
	maxStartupSize = 10_000 // as in PostgreSQL
	maxCancelKey   = 4 + 256
	tlsHandshake   = 0x16 // the first byte of direct TLS, which no start-up packet has
	alpnProtocol   = "postgresql"
)

// Accept reads a new connection up to and including its start-up packet. It
// offers TLS with certificate, unless that is nil, declines GSS encryption,
// and negotiates the protocol version. If it fails, it has told the client why.
// The caller sets a deadline beforehand, and closes the connection.
func Accept(socket net.Conn, certificate *tls.Certificate) (*Client, error) {
	opening := opening{socket: socket, certificate: certificate, answered: map[uint32]bool{}}
	client, err := opening.run()
	if reason, told := errors.AsType[*pgconn.PgError](err); told {
		(&Client{Conn: newConn(opening.socket)}).Reject(reason)
	}
	return client, err
}

// opening reads without a buffer, so that no byte sent before a TLS handshake
// can be taken for one sent inside it.
type opening struct {
	socket      net.Conn
	certificate *tls.Certificate
	answered    map[uint32]bool // each kind of encryption may be asked for once
}

func (o *opening) run() (*Client, error) {
	for {
		var length [4]byte
		if _, err := io.ReadFull(o.socket, length[:]); err != nil {
			return nil, err
		}
		if length[0] == tlsHandshake && len(o.answered) == 0 {
			if err := o.directTLS(length[:]); err != nil {
				return nil, err
			}
			continue
		}
		size := binary.BigEndian.Uint32(length[:])
		if size < 8 || size > 4+maxStartupSize {
			return nil, violation(fmt.Sprintf("invalid length of startup packet: pgjudge speaks PostgreSQL's protocol, and takes up to %d bytes here", maxStartupSize))
		}
		packet := make([]byte, size-4)
		if _, err := io.ReadFull(o.socket, packet); err != nil {
			return nil, err
		}
		code, body := binary.BigEndian.Uint32(packet), packet[4:]
		if (code != sslCode && code != gssCode) || o.answered[code] {
			return o.finish(code, body)
		}
		if err := o.answerEncryption(code); err != nil {
			return nil, err
		}
	}
}

func (o *opening) answerEncryption(code uint32) error {
	o.answered[code] = true
	if code == gssCode || o.certificate == nil {
		_, err := o.socket.Write([]byte{'N'})
		return err
	}
	if _, err := o.socket.Write([]byte{'S'}); err != nil {
		return err
	}
	_, err := o.handshake(o.socket)
	return err
}

func (o *opening) directTLS(consumed []byte) error {
	if o.certificate == nil {
		return errors.New("the client began with TLS, but tls.cert is not set")
	}
	state, err := o.handshake(&replayed{Conn: o.socket, reader: io.MultiReader(bytes.NewReader(consumed), o.socket)})
	if err == nil && state.NegotiatedProtocol != alpnProtocol {
		return violation("received direct SSL connection request without ALPN protocol negotiation extension")
	}
	return err
}

func (o *opening) handshake(socket net.Conn) (tls.ConnectionState, error) {
	secured := tls.Server(socket, &tls.Config{
		Certificates:           []tls.Certificate{*o.certificate},
		NextProtos:             []string{alpnProtocol},
		MinVersion:             tls.VersionTLS12,
		SessionTicketsDisabled: true, // as in PostgreSQL
	})
	if err := secured.Handshake(); err != nil {
		return tls.ConnectionState{}, fmt.Errorf("TLS handshake: %w", err)
	}
	o.socket = secured
	o.answered[sslCode], o.answered[gssCode] = true, true
	return secured.ConnectionState(), nil
}

func (o *opening) finish(code uint32, body []byte) (*Client, error) {
	client := &Client{Conn: newConn(o.socket), certificate: o.certificate}
	if code == cancelCode {
		if len(body) <= 4 || len(body) > maxCancelKey {
			return nil, errors.New("invalid length of cancel request")
		}
		client.CancelKey = body
		return client, nil
	}
	startup, negotiation, err := parseStartup(code, body)
	if err != nil {
		return nil, err
	}
	client.Startup = startup
	if negotiation != nil {
		err = client.Out.sendNow(negotiation)
	}
	return client, err
}

// replayed is a connection whose first bytes have already been read.
type replayed struct {
	net.Conn
	reader io.Reader
}

func (r *replayed) Read(p []byte) (int, error) { return r.reader.Read(p) }
