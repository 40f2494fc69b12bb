package judge

import (
	"context"
	"encoding/binary"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/pgjudge/pgjudge/internal/base/sqltext"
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

	latest atomic.Pointer[lastingVerdict]
}

// lastingVerdict holds for every connection, until the catalog or the operator's lists change.
type lastingVerdict struct {
	verdict *Verdict
	// version is that of the catalog it rests on, or 0 for none.
	version  uint64
	declared *reach.Declared
	// literal means that it holds only for the entry's own text.
	literal bool
}

func (v *lastingVerdict) holds(c *Conn) bool {
	if v.declared != c.judge.declared.Load() {
		return false
	}
	if v.version == 0 {
		return true
	}
	snapshot := c.source.Peek()
	return snapshot != nil && snapshot.Version == v.version
}

func (e *entry) remember(verdict *Verdict, request *reach.Request, literal bool) {
	known := &lastingVerdict{verdict: verdict, declared: request.Declared, literal: literal}
	if request.Catalog != nil {
		known.version = request.Catalog.Version
	}
	e.latest.Store(known)
}

// appendKey builds a cache key, and reports whether its entry may leave out the
// values of literals. Every part but the last says where it ends.
func (c *Conn) appendKey(key, sql []byte, paramTypes []uint32, byShape bool) ([]byte, bool) {
	key = append(key, c.place...)
	if c.legacyStrings {
		key = append(key, '\\')
	}
	key = append(key, 0)
	key = binary.AppendUvarint(key, uint64(len(paramTypes)))
	for _, oid := range paramTypes {
		key = binary.AppendUvarint(key, uint64(oid))
	}
	if byShape {
		if shaped, ok := sqltext.Shape(append(key, 's'), sql); ok {
			return shaped, true
		}
		if sqltext.MayAbridge(len(sql)) {
			return append(append(key, 'a'), sql...), true
		}
	}
	return append(append(key, 'x'), sql...), false
}

// entry returns a statement's entry, and parses it if nobody has.
func (c *Conn) entry(ctx context.Context, statement Statement, byShape bool) (*entry, error) {
	if byShape && len(statement.SQL) > largestRecent { // lists of any length then share an entry
		if short := sqltext.Shorten(statement.SQL); len(short) < len(statement.SQL) {
			if _, shaped := sqltext.Shape(nil, []byte(short)); shaped {
				statement.SQL = short
			}
		}
	}
	if len(statement.SQL) > largestCached {
		return newEntry(ctx, "", statement.SQL, byShape)
	}
	raw, _ := c.appendKey(make([]byte, 0, len(statement.SQL)+64), []byte(statement.SQL), statement.ParamTypes, byShape)
	key := string(raw)
	e, err := c.judge.entries.Do(ctx, key, func(ctx context.Context) (*entry, error) {
		// The caller's string may be a view of a buffer that it reuses.
		return newEntry(ctx, key, strings.Clone(statement.SQL), byShape)
	})
	if err != nil {
		return nil, err
	}
	c.recent.add(e)
	return e, nil
}

func newEntry(ctx context.Context, key, sql string, byShape bool) (*entry, error) {
	e := &entry{key: key, sql: sql, size: entryOverhead + len(sql)}
	parse := syntax.Parse
	if byShape {
		parse = syntax.ParseAbridged
	}
	script, err := parse(ctx, sql)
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
