package backend

import (
	"errors"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/pgjudge/pgjudge/internal/base/charset"
	"github.com/pgjudge/pgjudge/internal/base/refusal"
	"github.com/pgjudge/pgjudge/internal/base/sidequery"
	"github.com/pgjudge/pgjudge/wire"
)

// This file reads the client's text as the server will.

// Start begins the statement of a message, and with it its record. The text,
// if the message has one, is kept and decoded. After an error the statement is still valid.
func (c *Conn) Start(message wire.Message, text []byte) (*Statement, error) {
	st := c.ledger.newStatement(len(message))
	if st.Kind, st.Message = message[0], message; message.Lasts() {
		st.buffer = slices.Clip(text)
	} else {
		st.buffer = append(st.buffer, text...)
	}
	st.Sent, st.SQL = st.buffer, st.buffer
	if c.recorder.audit != nil {
		st.started = time.Now()
	}
	if charset.IsASCII(text) {
		return st, nil
	}
	encoding, err := c.encoding()
	if err != nil {
		return st, err
	}
	decoded, err := encoding.Decode(st.Sent)
	if err == nil {
		st.Sent, st.SQL, st.latin1 = decoded, decoded, encoding == "SQL_ASCII" && !utf8.Valid(text)
	}
	return st, BadEncoding(err)
}

// Keep stops a statement's memory from being reused.
func (c *Conn) Keep(st *Statement) { c.ledger.keep(st) }

// BadEncoding words a failure to convert text. It passes nil through.
func BadEncoding(err error) error {
	if err == nil {
		return nil
	}
	return &refusal.Error{Code: "22021", Message: err.Error(), Reason: "its text cannot be read in the client's encoding", Early: true}
}

func (c *Conn) encoding() (charset.Charset, error) {
	if at, settled := c.ledger.where(); settled && at.batch == synced {
		return *c.reported.charset.Load(), nil
	}
	return c.Side.Encoding(c.Wait.Lasting())
}

// encode returns the text that the server is to run, in the client's encoding.
func (c *Conn) encode(st *Statement) (string, error) {
	text := st.Text()
	if charset.IsASCII(text) {
		return string(text), nil
	}
	encoding, err := c.encoding()
	if err != nil {
		return "", err
	}
	if st.latin1 {
		encoding = "LATIN1"
	}
	encoded, err := encoding.Encode(text)
	return string(encoded), BadEncoding(err)
}

// CutName splits off the name of a statement or portal. The server converts a
// name before it compares it, so outside UTF-8 two spellings could be one name
// to the server and two to the proxy.
func (c *Conn) CutName(body []byte) (name, rest []byte, err error) {
	name, rest, ok := wire.CutName(body)
	if !ok {
		return nil, nil, ErrMalformed
	}
	if charset.IsASCII(name) {
		return name, rest, nil
	}
	encoding, err := c.encoding()
	if err == nil && (encoding != charset.UTF8 || c.reported.serverEncoding != string(charset.UTF8)) {
		err = BadEncoding(errors.New("pgjudge takes only ASCII names for statements and portals, unless client and server both use UTF8"))
	}
	return name, rest, err
}

// EverLegacyStrings reports whether standard_conforming_strings has ever been off on this connection.
func (c *Conn) EverLegacyStrings() bool { return c.reported.everLegacy.Load() }

// LegacyStrings reports whether it will be off for the next message.
func (c *Conn) LegacyStrings() (bool, error) {
	ctx := c.Wait.Lasting()
	at, err := c.link.drain(ctx)
	if err != nil || at.batch == synced || at.aborted() {
		return c.reported.legacyStrings.Load(), err
	}
	value, err := c.Side.Show(ctx, stringsSetting)
	return value != "on", AsRefusal(err)
}

// ShowsLegacyStrings asks the server whether it is off now. Where SHOW fails, so does the client's next statement.
func (c *Conn) ShowsLegacyStrings() bool {
	value, err := c.Side.Show(c.Wait.Lasting(), stringsSetting)
	return err == nil && value != "on"
}

// Params returns copies of a statement's values for a side query: with their types, and text in UTF-8.
func (c *Conn) Params(st *Statement) ([]sidequery.Param, error) {
	if err := st.DecodeValues(); err != nil || len(st.Values) == 0 {
		return nil, err
	}
	types, err := c.parameterTypes(st)
	if err != nil {
		return nil, err
	}
	encoding, err := c.encoding()
	if err != nil {
		return nil, err
	}
	params := make([]sidequery.Param, len(st.Values))
	for i, param := range st.Values {
		value := param.Value
		if !param.Binary {
			if value, err = encoding.Decode(value); err != nil {
				return nil, BadEncoding(err)
			}
		}
		params[i] = sidequery.Param{Value: slices.Clone(value), Binary: param.Binary}
		if i < len(types) {
			params[i].Type = types[i]
		}
	}
	return params, nil
}
