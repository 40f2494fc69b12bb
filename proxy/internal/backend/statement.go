package backend

import (
	"encoding/hex"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgjudge/pgjudge/internal/base/charset"
	"github.com/pgjudge/pgjudge/internal/base/refusal"
	"github.com/pgjudge/pgjudge/internal/policy"
	"github.com/pgjudge/pgjudge/judge"
	"github.com/pgjudge/pgjudge/nl"
	"github.com/pgjudge/pgjudge/proxy/internal/script"
	"github.com/pgjudge/pgjudge/proxy/internal/transcript"
	"github.com/pgjudge/pgjudge/wire"
)

// Statement is one statement on its way from the client to its record. A Parse
// makes one that the server keeps, and each Bind a copy of it that runs.
//
// Its memory is reused once the server has done with it, unless [Conn.Keep] is called.
type Statement struct {
	// What the client sent. Nothing changes these.
	Kind         byte         // Query, Parse, Bind, Describe or FunctionCall
	Message      wire.Message // valid only until the client's next message is read
	Name, Portal string
	Sent         []byte // in UTF-8
	ParamTypes   []uint32
	Function     uint32

	// Prepared is set if SQL's PREPARE made the statement, and Unknown if pgjudge has no text for it.
	Prepared *judge.Statement
	Unknown  bool

	// What the steps of the path have made of it.
	SQL      []byte // Sent, or the answer to a question in it
	Question string
	Answer   *nl.Answer
	Outline  script.Outline // of SQL, where the transaction is followed
	Values   []judge.Param  // in the client's encoding, once DecodeValues is called
	Verdict  *judge.Verdict
	Action   policy.Action

	// Rewritten, unless nil, is what the server gets in place of SQL. Replaced does the same for Values.
	Rewritten []byte
	Replaced  map[int][]byte
	masking   masking
	// Holds has, by its index, the text that the server will hold for a PREPARE that was rewritten.
	Holds map[int][]byte

	// Returned gets the last column of each row, which the client does not see.
	Returned func([]byte)

	// Approval is the id of the request that let it run. Recorded says that it needs no record from here.
	Approval string
	Recorded bool

	// Index and Offset count the statements and characters before it, if it is part of a string.
	Index, Offset int
	divided       bool // it is a string whose parts are sent in its place

	source  *Statement // the prepared statement of a Bind
	latin1  bool       // Sent came as bytes of no encoding, which stand for themselves
	held    []byte     // the text that the server has parsed under Name
	types   []uint32   // the parameter types that the server chose, once asked
	buffer  []byte     // its own memory for Sent,
	oids    []uint32   // and for ParamTypes
	refs    int        // from the ledger's requests and names; its lock guards this
	counted int64      // its size in the budget of memory, while it has any

	started time.Time
	params  []*string // for the record
	result  result
}

// result is how far a statement has come. The reply goroutine fills it in, and
// the front one reads it once the ledger has drained.
type result struct {
	supervised bool // its tag is withheld, and the front goroutine ends its batch and its record
	open       bool // the server has begun it, and it has no record yet
	ended      bool

	tag     []byte
	failure *Failed

	rows, bytes int64
	// breach is the limit that it broke. From then on the client is shown nothing of it.
	breach atomic.Pointer[refusal.Error]

	announced bool
	plan      transcript.Plan
}

// AddParamType adds to ParamTypes.
func (st *Statement) AddParamType(oid uint32) {
	st.oids = append(st.oids, oid)
	st.ParamTypes = st.oids
}

// Tag returns the command tag of a statement that [Conn.Run] has run.
func (st *Statement) Tag() string { return string(st.result.tag) }

// Failure returns the error with which the server failed the statement, or nil.
// Call it only once everything has been answered.
func (st *Statement) Failure() *Failed { return st.result.failure }

// Text returns what the server is to run.
func (st *Statement) Text() []byte {
	if st.Rewritten != nil {
		return st.Rewritten
	}
	return st.SQL
}

// Source returns the prepared statement that a Bind or Describe names.
func (st *Statement) Source() *Statement { return st.source }

// Held returns the text that the server has parsed for a prepared statement.
func (st *Statement) Held() []byte { return st.held }

// Part returns the statement for one part of st's string.
func (st *Statement) Part(index int, part script.Part) *Statement {
	sql := []byte(part.SQL)
	st.divided = true
	return &Statement{
		Kind: wire.Query, Sent: sql, SQL: sql, Question: st.Question, Answer: st.Answer, Recorded: true,
		Index: index, Offset: part.Offset, latin1: st.latin1, result: result{announced: index > 0},
	}
}

// Judged returns the statement as the judge takes it, without values.
func (st *Statement) Judged() judge.Statement {
	if st.Prepared != nil {
		return *st.Prepared
	}
	return judge.Statement{SQL: string(st.SQL), ParamTypes: st.ParamTypes}
}

func (st *Statement) size() int64 {
	if st == nil {
		return 0
	}
	return int64(len(st.SQL) + len(st.Rewritten) + 4*len(st.ParamTypes))
}

// ErrMalformed refuses a message that cannot be decoded.
var ErrMalformed = &refusal.Error{Code: "08P01", Message: "invalid message format", Early: true}

// DecodeValues fills in Values, which most statements never need. They point into Message.
func (st *Statement) DecodeValues() (err error) {
	switch {
	case st.Values != nil:
	case st.Kind == wire.Bind:
		var bind pgproto3.Bind
		if bind.Decode(st.Message.Body()) != nil {
			return ErrMalformed
		}
		st.Values, err = pair(bind.Parameters, bind.ParameterFormatCodes)
	case st.Kind == wire.FunctionCall:
		var call pgproto3.FunctionCall
		if call.Decode(st.Message.Body()) != nil {
			return ErrMalformed
		}
		st.Function = call.Function
		st.Values, err = pair(call.Arguments, call.ArgFormatCodes)
	}
	return err
}

func pair[Format int16 | uint16](values [][]byte, formats []Format) ([]judge.Param, error) {
	if len(formats) > 1 && len(formats) != len(values) {
		return nil, ErrMalformed
	}
	params := make([]judge.Param, len(values))
	for i, value := range values {
		params[i].Value = value
		params[i].Binary = len(formats) > 0 && formats[min(i, len(formats)-1)] != 0 // a single format stands for all
	}
	return params, nil
}

// shownValues returns the values for the record, with binary ones in hexadecimal.
func (st *Statement) shownValues(c charset.Charset) []*string {
	var shown []*string
	for _, param := range st.Values {
		switch {
		case param.Value == nil:
			shown = append(shown, nil)
		case param.Binary:
			shown = append(shown, new(`\x`+hex.EncodeToString(param.Value)))
		default:
			shown = append(shown, new(c.Read(string(param.Value))))
		}
	}
	return shown
}
