// Package script finds the statements in a string, and what each does to the
// transaction around it.
package script

import (
	"bytes"
	"strings"
	"unsafe"

	"github.com/pgjudge/pgjudge/internal/base/sqltext"
)

// Role is what a statement does to its transaction.
type Role uint8

// The roles. From Setting on, a statement runs none of the database's code.
const (
	Plain      Role = iota
	HeldCursor      // DECLARE WITH HOLD, whose query the commit runs to its end

	Setting      // SET, RESET, SHOW, DISCARD, LISTEN and UNLISTEN
	LocalSetting // one that lasts as long as the transaction

	Begin
	Savepoint
	Release
	RollbackTo
	Rollback
	Commit
	PrepareTransaction
)

// RunsCode reports whether the statement may reach a function.
func (r Role) RunsCode() bool { return r < Setting }

// Controls reports whether the statement begins, divides or ends a transaction.
func (r Role) Controls() bool { return r >= Begin }

// Outline is what a look at the first words of each statement shows.
type Outline struct {
	Role    Role // of the first statement
	Chain   bool // that statement says AND CHAIN
	Several bool
	Mixed   bool // some statement is not Plain
}

// InParts reports whether the string must run a statement at a time, even if it only reads.
func (o Outline) InParts() bool { return o.Several && o.Mixed }

// NeedsBlock reports whether the first statement is transaction control that fails unless a BEGIN came before it.
func (o Outline) NeedsBlock() bool {
	return o.Chain || o.Role == Savepoint || o.Role == Release || o.Role == RollbackTo
}

// Scan outlines text that is known to parse, without parsing or allocating. It
// takes each semicolon for the end of a statement, so it may find too many.
func Scan(text []byte) (o Outline) {
	sql := view(text)
	for at, found := 0, false; ; {
		token, ok := next(sql, at)
		if !ok {
			return o
		}
		if at = token.End; sql[token.Start] == ';' {
			continue
		}
		w := words{sql, token.Start}
		role := w.role()
		if o.Mixed = o.Mixed || role != Plain; found {
			o.Several = true
		} else {
			o.Role, o.Chain, found = role, role >= Rollback && w.chains(), true
		}
		if strings.IndexByte(sql[at:], ';') < 0 {
			return o
		}
		for ok && sql[token.Start] != ';' {
			at = token.End
			token, ok = next(sql, at)
		}
	}
}

// Blank reports whether text holds nothing but comments.
func Blank(text []byte) bool {
	w := words{sql: view(text)}
	return w.ended()
}

// StartsWith reports whether a text's first word is one of these.
func StartsWith(sql string, choices ...string) bool {
	w := words{sql: sql}
	return w.take(choices...)
}

// Says reports whether two words come together anywhere in a text.
func Says(text []byte, first, second string) bool {
	w := words{sql: view(text)}
	for at := -1; at < w.at; w.skip() {
		if at = w.at; w.take(first) && w.take(second) {
			return true
		}
	}
	return false
}

// MayExportSnapshot is quick enough to ask of every read, since it does not tell a call from a mention.
func MayExportSnapshot(text []byte) bool {
	return bytes.Contains(text, []byte("pg_export_snapshot")) || bytes.Contains(text, []byte("PG_EXPORT_SNAPSHOT"))
}

// SetsTheScene reports whether a string has settings ahead of its only statement
// that runs code. What that will do can be told only once they hold.
func SetsTheScene(text []byte) bool {
	w := words{sql: view(text)}
	settings, code := 0, 0
	for at, starts := -1, true; at < w.at; w.skip() {
		if statement := w; starts && !w.ended() {
			if role := statement.role(); role.RunsCode() {
				code++
			} else if !role.Controls() && code == 0 {
				settings++
			}
		}
		at, starts = w.at, w.ended()
	}
	return settings > 0 && code == 1
}

func view(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

func next(sql string, at int) (sqltext.Token, bool) {
	for {
		token, ok := sqltext.Next(sql, at)
		if !ok || token.Kind != sqltext.Comment {
			return token, ok
		}
		at = token.End
	}
}

// words reads a statement from its start.
type words struct {
	sql string
	at  int
}

// take consumes the next token if it is one of these.
func (w *words) take(choices ...string) bool {
	token, ok := next(w.sql, w.at)
	for _, choice := range choices {
		if ok && token.End-token.Start == len(choice) && strings.EqualFold(w.sql[token.Start:token.End], choice) {
			w.at = token.End
			return true
		}
	}
	return false
}

func (w *words) ended() bool {
	token, ok := next(w.sql, w.at)
	return !ok || w.sql[token.Start] == ';'
}

func (w *words) skip() {
	if token, ok := next(w.sql, w.at); ok {
		w.at = token.End
	}
}

func (w *words) role() Role {
	switch {
	case w.take("select"):
		// A snapshot cannot be exported from under a savepoint.
		if w.take("pg_catalog") && !w.take(".") || !w.take("pg_export_snapshot") || !w.take("(") || !w.take(")") {
			return Plain
		}
		if w.take("as") {
			w.skip()
		}
		if w.ended() {
			return Setting
		}
	case w.take("begin", "start"):
		return Begin
	case w.take("commit", "end"):
		if !w.take("prepared") {
			return Commit
		}
	case w.take("rollback", "abort"):
		if w.take("work", "transaction"); w.take("to") {
			return RollbackTo
		} else if !w.take("prepared") {
			return Rollback
		}
	case w.take("savepoint"):
		return Savepoint
	case w.take("release"):
		return Release
	case w.take("prepare"):
		if w.take("transaction") && !w.take("as", "(") {
			return PrepareTransaction
		}
	case w.take("set"):
		if w.take("local", "transaction", "constraints", "transaction_isolation", "transaction_read_only") {
			return LocalSetting
		}
		return Setting
	case w.take("reset", "show", "discard", "listen", "unlisten"):
		return Setting
	case w.take("declare"):
		for w.skip(); !w.ended() && !w.take("for"); w.skip() {
			if w.take("with") {
				return HeldCursor
			}
		}
	}
	return Plain
}

func (w *words) chains() bool {
	w.take("work", "transaction")
	return w.take("and") && w.take("chain")
}
