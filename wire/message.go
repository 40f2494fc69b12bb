package wire

import (
	"bytes"
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgconn"
)

// headerSize covers a message's type byte and its length.
const headerSize = 5

// maxNameSize is how much of a name PostgreSQL looks at. Two longer names
// that start alike are the same user, statement or portal to the server.
const maxNameSize = 63

// Message is one whole message, with its header. One that a [Reader] returns
// is valid until the next call on that Reader.
type Message []byte

// kind returns the byte that names the message, such as 'Q' for Query.
func (m Message) kind() byte { return m[0] }

// Body returns what follows the header.
func (m Message) Body() []byte { return m[headerSize:] }

// CutString splits a NUL-terminated string off the front of a message body.
func CutString(body []byte) (text, rest []byte, ok bool) {
	return bytes.Cut(body, []byte{0})
}

// CutName is [CutString] for the name of a statement or portal, which it
// shortens as the server does.
func CutName(body []byte) (name, rest []byte, ok bool) {
	name, rest, ok = CutString(body)
	return clipName(name), rest, ok
}

func clipName[T string | []byte](name T) T { return name[:min(len(name), maxNameSize)] }

// bodySize reads the length from a header. The protocol's is a signed number
// that counts itself.
func bodySize(header []byte) (int, error) {
	size := int32(binary.BigEndian.Uint32(header[1:headerSize]))
	if size < 4 {
		return 0, violation("invalid message length")
	}
	return int(size) - 4, nil
}

func fatal(code, message string) *pgconn.PgError {
	return &pgconn.PgError{Severity: "FATAL", SeverityUnlocalized: "FATAL", Code: code, Message: message}
}

func violation(message string) *pgconn.PgError { return fatal("08P01", message) }
