package judge

import (
	"context"
	"encoding/binary"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/pgjudge/pgjudge/internal/sqltext"
	"github.com/pgjudge/pgjudge/judge/internal/reach"
	"github.com/pgjudge/pgjudge/judge/internal/syntax"
)

const (
	// largestCached keeps one huge statement from emptying the cache.
	largestCached = 1 << 20
	// entryOverhead allows for an entry's struct and its verdict.
	entryOverhead = 768
)

// entry is the parse of the first statement seen under a cache key, which
// outlives catalog changes, and the latest verdict on it.
type entry struct {
	key, sql string
	size     int
	// Exactly one of script and invalid is set.
	script  *syntax.Script
	invalid *Verdict

	answer atomic.Pointer[answer]
}

// answer is a verdict that holds for every connection.
type answer struct {
	verdict *Verdict
	// version is that of the catalog it rests on, or 0 for none.
	version  uint64
	declared *reach.Declared
	// literal means that it holds only for the entry's own text.
	literal bool
}

func (a *answer) holds(c *Conn) bool {
	if a.declared != c.judge.declared.Load() {
		return false
	}
	if a.version == 0 {
		return true
	}
	snapshot := c.source.Peek()
	return snapshot != nil && snapshot.Version == a.version
}

func (e *entry) remember(verdict *Verdict, request *reach.Request, literal bool) {
	known := &answer{verdict: verdict, declared: request.Declared, literal: literal}
	if request.Catalog != nil {
		known.version = request.Catalog.Version
	}
	e.answer.Store(known)
}

// appendKey builds a cache key, and reports whether it used the statement's
// shape. Every part but the last says where it ends.
func appendKey(key []byte, database string, sql []byte, paramTypes []uint32, byShape bool) ([]byte, bool) {
	key = append(append(key, database...), 0)
	key = binary.AppendUvarint(key, uint64(len(paramTypes)))
	for _, oid := range paramTypes {
		key = binary.AppendUvarint(key, uint64(oid))
	}
	if byShape {
		if shaped, ok := sqltext.Shape(append(key, 's'), sql); ok {
			return shaped, true
		}
	}
	return append(append(key, 'x'), sql...), false
}

// entry returns a statement's entry, and parses it if nobody has.
func (c *Conn) entry(ctx context.Context, statement Statement, byShape bool) (*entry, error) {
	if len(statement.SQL) > largestCached {
		return newEntry(ctx, "", statement.SQL)
	}
	raw, _ := appendKey(make([]byte, 0, len(statement.SQL)+64), c.database, []byte(statement.SQL), statement.ParamTypes, byShape)
	key := string(raw)
	e, err := c.judge.entries.Do(ctx, key, func(ctx context.Context) (*entry, error) {
		// The caller's string may be a view of a buffer that it reuses.
		return newEntry(ctx, key, strings.Clone(statement.SQL))
	})
	if err != nil {
		return nil, err //nolint:wrapcheck // newEntry's own, or ctx's
	}
	c.recent.add(e)
	return e, nil
}

func newEntry(ctx context.Context, key, sql string) (*entry, error) {
	e := &entry{key: key, sql: sql, size: entryOverhead + len(sql)}
	script, err := syntax.Parse(ctx, sql)
	if invalid, ok := errors.AsType[*sqltext.Error](err); ok {
		e.invalid = &Verdict{Kind: Invalid, Code: invalid.Code, Reason: invalid.Message, Position: invalid.Position}
		return e, nil
	}
	if err != nil {
		return nil, err
	}
	e.script, e.size = script, e.size+script.Size()
	return e, nil
}

const (
	// recentBytes bounds what one connection keeps alive, mostly entries that the shared cache holds anyway.
	recentBytes = 512 << 10
	// largestRecent bounds the key buffer too.
	largestRecent = 32 << 10
)

// recent is one connection's own map in front of the shared cache, which takes a lock.
type recent struct {
	entries map[string]*entry
	bytes   int
	key     []byte
}

func (r *recent) add(e *entry) {
	if len(e.sql) > largestRecent {
		return
	}
	if r.entries == nil {
		r.entries = map[string]*entry{}
	}
	if old := r.entries[e.key]; old != nil {
		r.bytes -= old.size
	}
	r.entries[e.key], r.bytes = e, r.bytes+e.size
	for key, old := range r.entries { // in random order, which does well enough
		if r.bytes <= recentBytes {
			break
		}
		delete(r.entries, key)
		r.bytes -= old.size
	}
}

func (r *recent) find(c *Conn, sql []byte, paramTypes []uint32) *Verdict {
	if len(sql) > largestRecent {
		return nil
	}
	for byShape := true; ; byShape = false {
		var shaped bool
		r.key, shaped = appendKey(r.key[:0], c.database, sql, paramTypes, byShape)
		if e := r.entries[string(r.key)]; e != nil {
			if known := e.answer.Load(); known != nil && (!known.literal || e.sql == string(sql)) && known.holds(c) {
				return known.verdict
			}
		}
		if !shaped {
			return nil
		}
	}
}
