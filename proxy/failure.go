package proxy

import (
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgjudge/pgjudge/wire"
)

// failure handles an ErrorResponse: it relays, rewords or captures it, and
// settles what the server will now skip.
func (r *replies) failure(size int) error {
	response := pgproto3.ErrorResponse{Severity: "ERROR", SeverityUnlocalized: "ERROR", Code: "54000", Message: "the server's error is too long to read"}
	var message wire.Message
	if size <= maxDecodedError {
		var err error
		if message, err = r.server.In.Take(); err != nil {
			return err
		}
		if err := response.Decode(message.Body()); err != nil {
			return err
		}
	}
	relay := func(visible bool) error {
		switch {
		case message == nil:
			return r.show(visible)
		case visible:
			return r.client.Out.Write(message)
		}
		return nil
	}
	if !r.active || response.SeverityUnlocalized == "FATAL" || response.SeverityUnlocalized == "PANIC" {
		return errors.Join(relay(true), errFinished)
	}

	own, reworded := r.request.capture, r.rewording(response.Code)
	visible := own == nil || own.exposed
	if own != nil && own.err == nil {
		own.err = pgconn.ErrorResponseToPgError(&response)
	}
	if r.request.guard != nil {
		r.request.guard.failed = true
	}
	if r.request.endsBatch() {
		r.ledger.update(func(at *position) { at.copyIn = false })
	} else {
		r.ledger.fail()
		r.request, r.active = request{}, false
	}
	if err := relay(visible && reworded == nil); err != nil || !visible || reworded == nil {
		return err
	}
	display := r.charset.Load().Display
	return r.client.Out.Send(&pgproto3.ErrorResponse{
		Severity: "ERROR", SeverityUnlocalized: "ERROR", Code: reworded.code,
		Message: display(reworded.message), Hint: display(reworded.hint), Position: int32(reworded.position),
	})
}

// rewording returns what the client is told in place of the server's error, or nil.
func (r *replies) rewording(code string) *refusal {
	switch refused := r.request.refusal; {
	case refused != nil && (code != "25P02" || refused.early):
		return refused
	case r.breached():
		return r.request.guard.breach.Load()
	case code == "57014" && r.ledger.overran():
		return r.overtime()
	}
	return nil
}
