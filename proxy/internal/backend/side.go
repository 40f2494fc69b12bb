package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgjudge/pgjudge/internal/base/charset"
	"github.com/pgjudge/pgjudge/internal/base/refusal"
	"github.com/pgjudge/pgjudge/internal/base/sidequery"
	"github.com/pgjudge/pgjudge/internal/base/sqltext"
)

// Side runs the proxy's own statements on the client's connection, and judges
// none of them. They use a named statement and portal, so the client's unnamed
// ones stay. Each context must come from the connection's [Wait].
type Side struct {
	link     *link
	reported *reported
}

// Read runs a query read-only, and leaves the client's transaction as it was.
func (s *Side) Read(ctx context.Context, query sidequery.Query) (*sidequery.Result, error) {
	return s.decoded(ctx, query, s.readShelter)
}

// Lock runs a query whose locks are to stay, in a transaction block.
func (s *Side) Lock(ctx context.Context, query sidequery.Query) (*sidequery.Result, error) {
	query.Infallible = false
	return s.decoded(ctx, query, s.lockShelter)
}

// Show takes no snapshot, so it may come between BEGIN and SET TRANSACTION.
func (s *Side) Show(ctx context.Context, setting string) (string, error) {
	result, err := s.run(ctx, sidequery.Query{SQL: "SHOW " + sqltext.QuoteIdent(setting), Infallible: true}, s.readShelter)
	if err != nil {
		return "", err
	}
	if len(result.Rows) != 1 || len(result.Rows[0]) != 1 || result.Rows[0][0] == nil {
		return "", fmt.Errorf("SHOW %s gave no value", setting)
	}
	value := []byte(*result.Rows[0][0])
	if charset.IsASCII(value) {
		return string(value), nil
	}
	c, err := s.Encoding(ctx)
	if err == nil {
		value, err = c.Decode(value)
	}
	return string(value), err
}

// Encoding returns how the server will read the next message. It reports a
// change only with ReadyForQuery, so in the middle of a batch it must be asked.
func (s *Side) Encoding(ctx context.Context) (charset.Charset, error) {
	at, err := s.link.drain(ctx)
	if err != nil || at.batch == synced || at.aborted() {
		return *s.reported.charset.Load(), err
	}
	name, err := s.Show(ctx, "client_encoding")
	return charset.Of(name, s.reported.serverEncoding), AsRefusal(err)
}

// AsRefusal turns the failure of one of the proxy's own statements into the error of the client's.
func AsRefusal(err error) error {
	if failed, ok := errors.AsType[*pgconn.PgError](err); ok && failed.Severity != "FATAL" {
		return &refusal.Error{Code: failed.Code, Message: failed.Message, Hint: failed.Hint, Reason: "a look-up of pgjudge's own failed", Early: true}
	}
	if errors.Is(err, sidequery.ErrMidPipeline) {
		return &refusal.Error{Code: "55000", Message: "pgjudge must look something up for this statement, and cannot in the middle of a pipeline. Send a Sync or BEGIN before it."}
	}
	return err
}

// shelter is the statements around a query: enter and leave, or after a failure enter and recover.
type shelter struct{ enter, leave, recover []string }

func (s *Side) readShelter(at position, query sidequery.Query) shelter {
	if query.Infallible {
		return shelter{}
	}
	timeout := cmp.Or(query.Timeout, sidequery.DefaultTimeout).Milliseconds()
	bounds := []string{"SET LOCAL transaction_read_only = on", "SET LOCAL extra_float_digits = 1", fmt.Sprintf("SET LOCAL statement_timeout = %d", max(timeout, 1))}
	for name, value := range query.Settings {
		bounds = append(bounds, "SET LOCAL "+sqltext.QuoteIdent(name)+" = "+sqltext.QuoteLiteral(value))
	}
	first, undo := "BEGIN", []string{"ROLLBACK"}
	if at.inBlock {
		locking := s.lockShelter(at, query)
		first, undo = locking.enter[0], locking.recover
	}
	return shelter{slices.Insert(bounds, 0, first), undo, undo}
}

func (s *Side) lockShelter(position, sidequery.Query) shelter {
	savepoint := "SAVEPOINT " + s.link.name
	return shelter{[]string{savepoint}, []string{"RELEASE " + savepoint}, []string{"ROLLBACK TO " + savepoint, "RELEASE " + savepoint}}
}

// decoded is run with text in UTF-8 on this side.
func (s *Side) decoded(ctx context.Context, query sidequery.Query, build func(position, sidequery.Query) shelter) (*sidequery.Result, error) {
	c, err := s.Encoding(ctx)
	if err != nil {
		return nil, err
	}
	if query, err = encodeQuery(c, query); err != nil {
		return nil, &refusal.Error{Code: "22021", Message: err.Error(), Reason: err.Error()}
	}
	result, err := s.run(ctx, query, build)
	if failed, ok := errors.AsType[*pgconn.PgError](err); ok && failed.Severity != "FATAL" {
		failed.Message, failed.Detail, failed.Hint = c.Read(failed.Message), c.Read(failed.Detail), c.Read(failed.Hint)
	}
	if err == nil {
		decodeResult(c, result)
	}
	return result, err
}

func encodeQuery(c charset.Charset, query sidequery.Query) (sidequery.Query, error) {
	if strings.ContainsRune(query.SQL, 0) {
		return query, errors.New("the statement holds a NUL character")
	}
	sql, err := c.Encode([]byte(query.SQL))
	query.SQL, query.Params = string(sql), slices.Clone(query.Params)
	for i, param := range query.Params {
		if err == nil && !param.Binary {
			query.Params[i].Value, err = c.Encode(param.Value)
		}
	}
	return query, err
}

// run leaves the shelter before its Sync, so the server has no setting of the shelter's to report.
func (s *Side) run(ctx context.Context, query sidequery.Query, build func(position, sidequery.Query) shelter) (*sidequery.Result, error) {
	at, err := s.link.drain(ctx)
	midPipeline := at.batch == running && !at.inBlock
	switch {
	case err != nil:
		return nil, err
	case midPipeline && !query.Infallible:
		return nil, sidequery.ErrMidPipeline
	case at.aborted():
		return nil, &pgconn.PgError{Severity: "ERROR", Code: "25P02", Message: "current transaction is aborted, commands ignored until end of transaction block"}
	}
	into, around := &capture{exposed: midPipeline}, build(at, query)
	if b := query.Bracket; b != nil {
		around.enter, around.leave = append(around.enter, b.Enter), append([]string{b.Leave}, around.leave...)
	}
	err = errors.Join(s.clear(into), s.commands(into, around.enter), s.statement(into, query, true), s.commands(into, around.leave))
	if !midPipeline {
		err = errors.Join(err, s.link.sync())
	}
	if UnlessSkipped(err) != nil { // part of it has gone out, so the state is unknown
		s.link.end(Fatal("08006", "pgjudge closed the connection: it could not send a look-up of its own (%v).", err))
	}
	// If ctx ends first it still waits, since the client's next message must find the connection as it was.
	if at, err = s.link.drain(ctx); ctx.Err() != nil && s.link.life.Err() == nil {
		if !query.Infallible { // that has no shelter from a cancel, and is quick
			s.link.cancel()
		}
		at, err = s.link.drain(s.link.life)
	}
	if err == nil && at.status == txAborted && around.recover != nil {
		s.insist("undo a look-up of its own", around.recover...)
	}
	if err = cmp.Or(context.Cause(s.link.life), err, context.Cause(ctx)); err != nil {
		return nil, err
	}
	return &into.result, into.err
}

// start sends statements as a batch of their own.
func (s *Side) start(into *capture, texts ...string) error {
	return UnlessSkipped(errors.Join(s.clear(into), s.commands(into, texts), s.link.sync()))
}

// ask is start, and waits. It returns the rows of all the statements.
func (s *Side) ask(texts ...string) ([][]*string, error) {
	into := new(capture)
	if err := s.start(into, texts...); err != nil {
		return nil, err
	}
	if _, err := s.link.drain(s.link.life); err != nil {
		return nil, err
	}
	return into.result.Rows, AsRefusal(into.err)
}

// do is ask for statements that return nothing.
func (s *Side) do(texts ...string) error {
	_, err := s.ask(texts...)
	return err
}

// insist is do for statements without which the connection cannot go on.
func (s *Side) insist(purpose string, texts ...string) {
	if err := s.do(texts...); err != nil {
		s.link.end(Fatal("08006", "pgjudge closed the connection: it could not %s (%v).", purpose, err))
	}
}

// expose is do for statements that stand for the client's own. If one fails the
// client gets the server's very error, and its batch has failed.
func (s *Side) expose(texts ...string) error {
	into := &capture{exposed: true}
	if err := UnlessSkipped(errors.Join(s.clear(into), s.commands(into, texts))); err != nil {
		return err
	}
	at, err := s.link.await(s.link.life, nil)
	if err == nil && at.batch != failed {
		if err = s.link.sendNew(request{capture: into}, &pgproto3.Sync{}); err == nil {
			at, err = s.link.await(s.link.life, nil)
		}
	}
	switch failure, _ := errors.AsType[*pgconn.PgError](into.err); {
	case err != nil:
		return err
	case failure != nil:
		return &Failed{failure.Code, s.reported.charset.Load().Read(failure.Message)}
	case at.batch == failed:
		return ErrSkipped
	}
	return nil
}

func (s *Side) commands(into *capture, texts []string) (err error) {
	for _, sql := range texts {
		err = errors.Join(err, s.statement(into, sidequery.Query{SQL: sql}, false))
	}
	return err
}

func (s *Side) statement(into *capture, query sidequery.Query, describe bool) error {
	name := s.link.name
	parse := &pgproto3.Parse{Name: name, Query: query.SQL}
	bind := &pgproto3.Bind{DestinationPortal: name, PreparedStatement: name}
	for _, param := range query.Params {
		format := int16(pgproto3.TextFormat)
		if param.Binary {
			format = pgproto3.BinaryFormat
		}
		parse.ParameterOIDs = append(parse.ParameterOIDs, param.Type)
		bind.Parameters, bind.ParameterFormatCodes = append(bind.Parameters, param.Value), append(bind.ParameterFormatCodes, format)
	}
	messages := []pgproto3.FrontendMessage{parse, bind}
	if describe {
		messages = append(messages, &pgproto3.Describe{ObjectType: 'P', Name: name})
	}
	messages = append(messages, &pgproto3.Execute{Portal: name, MaxRows: uint32(query.MaxRows)})
	return errors.Join(s.link.sendNew(request{capture: into}, messages...), s.clear(into))
}

// clear closes the proxy's own statement and portal, which a failure may have left behind.
func (s *Side) clear(into *capture) error {
	return s.link.sendNew(request{capture: into}, &pgproto3.Close{ObjectType: 'P', Name: s.link.name}, &pgproto3.Close{ObjectType: 'S', Name: s.link.name})
}
