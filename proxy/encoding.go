package proxy

import (
	"context"
	"errors"

	"github.com/pgjudge/pgjudge/proxy/internal/charset"
	"github.com/pgjudge/pgjudge/wire"
)

// encoding returns how the server will read the next message. It reports a
// change only with ReadyForQuery, so in the middle of a batch it must be asked.
// This runs inside a wait.
func (s *session) encoding(ctx context.Context) (charset.Charset, error) {
	at, err := s.drain(ctx)
	if err != nil || at.batch == synced || at.status == txAborted && at.batch != running {
		return *s.charset.Load(), err
	}
	name, err := ownQueries{s}.Show(ctx, "client_encoding")
	return charset.Of(name, s.serverEncoding), asRefusal(err)
}

// encodingOf returns the encoding for a text that the client sends or is to be
// sent in its name. ASCII is the same in all, and costs no wait.
func (s *session) encodingOf(text []byte) (charset.Charset, error) {
	if charset.IsASCII(text) {
		return charset.UTF8, nil
	}
	if at, settled := s.ledger.where(); settled && at.batch == synced {
		return *s.charset.Load(), nil
	}
	return s.waitForEncoding()
}

func (s *session) waitForEncoding() (c charset.Charset, err error) {
	err = s.watch(func() error {
		c, err = s.encoding(s.ctx)
		return err
	})
	return c, err
}

func badEncoding(err error) error {
	if err == nil {
		return nil
	}
	return &refusal{code: "22021", message: err.Error(), cause: "its text cannot be read in the client's encoding", early: true}
}

// decode turns a statement's text into UTF-8.
func (s *session) decode(st *statement) error {
	c, err := s.encodingOf(st.sql)
	if err != nil {
		return err
	}
	decoded, err := c.Decode(st.sql)
	if err == nil {
		st.sql = decoded
	}
	return badEncoding(err)
}

// encode is the reverse of decode, for text that the proxy has written.
func (s *session) encode(text []byte) ([]byte, error) {
	c, err := s.encodingOf(text)
	if err != nil {
		return nil, err
	}
	encoded, err := c.Encode(text)
	return encoded, badEncoding(err)
}

// cutName splits off the name of a statement or portal. The server converts a
// name before it compares it, so outside UTF-8 two spellings could be one name
// to the server and two to the proxy.
func (s *session) cutName(body []byte) (name, rest []byte, err error) {
	name, rest, ok := wire.CutName(body)
	if !ok {
		return nil, nil, errMalformed
	}
	if charset.IsASCII(name) {
		return name, rest, nil
	}
	c, err := s.encodingOf(name)
	if err == nil && (c != charset.UTF8 || s.serverEncoding != string(charset.UTF8)) {
		err = badEncoding(errors.New("pgjudge takes only ASCII names for statements and portals, unless client and server both use UTF8"))
	}
	return name, rest, err
}
