package integration

import (
	"encoding/binary"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

// rawClient sends exactly the messages that a test gives it, to PostgreSQL or to pgjudge.
type rawClient struct {
	t        testing.TB
	socket   net.Conn
	frontend *pgproto3.Frontend
	key      pgproto3.BackendKeyData
	greeting rawReply
}

// rawReply is all that a server sent up to one ReadyForQuery.
type rawReply struct {
	Status  string // "closed" if it hung up instead
	Kinds   string // each message's type byte, less notices and parameter reports
	Tags    []string
	Rows    []string // cells joined by |
	Notices []string
	Error   pgproto3.ErrorResponse
}

type clientMessages = []pgproto3.FrontendMessage

// extendedQuery is what a driver sends for one statement, without the Sync.
func extendedQuery(sql string, params ...string) clientMessages {
	return clientMessages{&pgproto3.Parse{Query: sql}, bindText("", params...), &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{}}
}

func bindText(statement string, params ...string) *pgproto3.Bind {
	bind := &pgproto3.Bind{PreparedStatement: statement}
	for _, param := range params {
		bind.Parameters = append(bind.Parameters, []byte(param))
	}
	return bind
}

// dialRaw logs in without a password. settings are names and values in turn.
// A login that is refused shows in greeting.
func dialRaw(t testing.TB, target string, settings ...string) *rawClient {
	t.Helper()
	parsed, err := url.Parse(target)
	noError(t, err)
	parameters := map[string]string{"user": parsed.User.Username(), "database": strings.TrimPrefix(parsed.Path, "/")}
	for i := 0; i < len(settings); i += 2 {
		parameters[settings[i]] = settings[i+1]
	}
	c := dialSocket(t, parsed.Host)
	c.send(&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: parameters})
	c.greeting = c.reply()
	return c
}

// dialSocket connects, and sends nothing.
func dialSocket(t testing.TB, address string) *rawClient {
	t.Helper()
	socket, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	noError(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	return &rawClient{t: t, socket: socket, frontend: pgproto3.NewFrontend(socket, socket)}
}

// send writes the messages in one packet. If the peer has hung up, reply says why.
func (c *rawClient) send(messages ...pgproto3.FrontendMessage) {
	c.t.Helper()
	var packet []byte
	for _, message := range messages {
		var err error
		packet, err = message.Encode(packet)
		noError(c.t, err)
	}
	c.write(packet)
}

func (c *rawClient) write(data []byte) { _, _ = c.socket.Write(data) }

// frameOf makes a message of any type and body.
func frameOf(kind byte, body string) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{kind}, uint32(len(body)+4)), body...)
}

// receive returns the next message, or nil if the peer has hung up.
func (c *rawClient) receive() pgproto3.BackendMessage {
	c.t.Helper()
	_ = c.socket.SetReadDeadline(time.Now().Add(patience))
	message, err := c.frontend.Receive()
	if timeout, ok := err.(net.Error); ok && timeout.Timeout() { //nolint:errorlint // Receive does not wrap it
		c.t.Fatal("no reply came")
	}
	return message
}

func (c *rawClient) reply() rawReply {
	c.t.Helper()
	reply := rawReply{Status: "closed"}
	for {
		message := c.receive()
		switch m := message.(type) {
		case nil:
			return reply
		case *pgproto3.ReadyForQuery:
			reply.Status = string(m.TxStatus)
			return reply
		case *pgproto3.NoticeResponse:
			reply.Notices = append(reply.Notices, m.Message)
			continue
		case *pgproto3.ParameterStatus:
			continue
		case *pgproto3.BackendKeyData:
			c.key = *m
		case *pgproto3.CommandComplete:
			reply.Tags = append(reply.Tags, string(m.CommandTag))
		case *pgproto3.ErrorResponse:
			reply.Error = *m
		case *pgproto3.CopyData:
			reply.Rows = append(reply.Rows, string(m.Data))
		case *pgproto3.DataRow:
			cells := make([]string, len(m.Values))
			for i, value := range m.Values {
				cells[i] = string(value)
			}
			reply.Rows = append(reply.Rows, strings.Join(cells, "|"))
		}
		encoded, err := message.Encode(nil)
		noError(c.t, err)
		reply.Kinds += string(encoded[0])
	}
}

// run uses the simple protocol.
func (c *rawClient) run(sql string) rawReply {
	c.t.Helper()
	c.send(&pgproto3.Query{String: sql})
	return c.reply()
}

// batch sends the messages with a Sync.
func (c *rawClient) batch(messages ...pgproto3.FrontendMessage) rawReply {
	c.t.Helper()
	c.send(append(messages, &pgproto3.Sync{})...)
	return c.reply()
}

// value runs a statement that must succeed, and returns its last row.
func (c *rawClient) value(sql string) string {
	c.t.Helper()
	reply := c.run(sql)
	wantCode(c.t, reply, "")
	if len(reply.Rows) == 0 {
		return ""
	}
	return reply.Rows[len(reply.Rows)-1]
}

// cancel sends this connection's cancel request to address, and waits until it is served.
func (c *rawClient) cancel(address string) {
	c.t.Helper()
	side := dialSocket(c.t, address)
	side.send(&pgproto3.CancelRequest{ProcessID: c.key.ProcessID, SecretKey: c.key.SecretKey})
	side.reply()
}

// wantCode checks a reply's SQLSTATE. The empty one means success.
func wantCode(t testing.TB, reply rawReply, code string) {
	t.Helper()
	if reply.Error.Code != code || (code == "" && reply.Status == "closed") {
		t.Fatalf("got %q %s (status %s), want SQLSTATE %q", reply.Error.Code, reply.Error.Message, reply.Status, code)
	}
}
