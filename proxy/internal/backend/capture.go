package backend

import (
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgjudge/pgjudge/internal/base/charset"
	"github.com/pgjudge/pgjudge/internal/base/sidequery"
	"github.com/pgjudge/pgjudge/wire"
)

// maxCaptured bounds the memory of one result that the proxy reads for itself.
const maxCaptured = 64 << 20

// capture receives the replies to the proxy's own requests. The reply
// goroutine fills it in, and the front one reads it once the ledger has drained.
type capture struct {
	// exposed says that a failure aborts the client's pipeline, so that the
	// client must be shown the error.
	exposed bool

	result     sidequery.Result // in the client's encoding
	paramTypes []uint32
	bytes      int
	err        error
}

// take consumes the reply that in has found.
func (c *capture) take(in *wire.Reader, kind byte, size int) error {
	if kind != wire.DataRow && kind != wire.RowDescription && kind != wire.ParameterDescription {
		return in.Discard()
	}
	if c.err == nil && c.bytes+size > maxCaptured {
		c.err = &pgconn.PgError{Severity: "ERROR", Code: "54000", Message: "the result is too large for pgjudge to look at"}
	}
	if c.err != nil {
		return in.Discard()
	}
	message, err := in.Take()
	if err != nil {
		return err
	}
	return c.decode(kind, message.Body())
}

func (c *capture) decode(kind byte, body []byte) error {
	c.bytes += len(body)
	switch kind {
	case wire.ParameterDescription:
		var description pgproto3.ParameterDescription
		err := description.Decode(body)
		c.paramTypes = description.ParameterOIDs
		return err
	case wire.RowDescription:
		c.result = sidequery.Result{}
		var description pgproto3.RowDescription
		err := description.Decode(body)
		for _, field := range description.Fields {
			c.result.Columns = append(c.result.Columns, sidequery.Column{Name: string(field.Name), Type: field.DataTypeOID})
		}
		return err
	}
	var row pgproto3.DataRow
	err := row.Decode(body)
	cells := make([]*string, len(row.Values))
	for i, value := range row.Values {
		if value != nil {
			cells[i] = new(string(value))
		}
	}
	c.result.Rows = append(c.result.Rows, cells)
	return err
}

// decodeResult turns a result's text into UTF-8, in place.
func decodeResult(c charset.Charset, result *sidequery.Result) {
	for i := range result.Columns {
		result.Columns[i].Name = c.Read(result.Columns[i].Name)
	}
	for _, row := range result.Rows {
		for _, cell := range row {
			if cell != nil {
				*cell = c.Read(*cell)
			}
		}
	}
}
