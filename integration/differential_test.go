package integration

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgjudge/pgjudge/internal/pgtest"
)

// twin is a statement for pgjudge, and one that a read-only PostgreSQL should treat alike.
type twin struct{ proxied, direct string }

// failsAtParse stands for a write in a Parse. PostgreSQL refuses a write only
// when it runs, and pgjudge at once; in all else they must agree.
const failsAtParse = "SELECT 'a write'::int"

var differentialStatements = []twin{
	{proxied: "SELECT 1"},
	{proxied: "SELECT id FROM orders ORDER BY id LIMIT 5"},
	{proxied: "SELECT 'größe'"},
	{proxied: "SELECT 1 / (id - 3) FROM orders ORDER BY id"},
	{proxied: "SELECT FROM FROM"},
	{proxied: "SELECT no_such_column FROM orders"},
	{proxied: ""},
	{proxied: "-- ping"},
	{proxied: "SELECT 1; SELECT 2"},
	{proxied: "COPY notes TO STDOUT"},
	{proxied: "SHOW work_mem"},
	{proxied: "SET work_mem = '7MB'"},
	{proxied: "BEGIN"},
	{proxied: "BEGIN"},
	{proxied: "BEGIN READ WRITE", direct: "BEGIN READ ONLY"},
	{proxied: "COMMIT"},
	{proxied: "ROLLBACK"},
	{proxied: "SAVEPOINT s"},
	{proxied: "ROLLBACK TO s"},
	{proxied: "PREPARE a AS SELECT 'prepared'"},
	{proxied: "DEALLOCATE a"},
	{proxied: "DEALLOCATE ALL"},
	{proxied: "DELETE FROM notes", direct: failsAtParse},
	{proxied: "TRUNCATE notes", direct: failsAtParse},
}

// step makes the same messages for either side.
type step func(direct bool) clientMessages

func randomStep(random *rand.Rand) step {
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	statement, portal, object := pick("", "", "b", "c"), pick("", "", "p"), pick("S", "P")
	rows := uint32(2 * random.IntN(2))
	chosen := differentialStatements[random.IntN(len(differentialStatements))]
	text := func(direct, simple bool) string {
		if direct && chosen.direct != "" && (!simple || chosen.direct != failsAtParse) {
			return chosen.direct
		}
		return chosen.proxied
	}
	name := map[string]string{"S": statement, "P": portal}[object]
	fixed := func(messages ...pgproto3.FrontendMessage) step { return func(bool) clientMessages { return messages } }
	query := func(direct bool) clientMessages { return clientMessages{&pgproto3.Query{String: text(direct, true)}} }
	whole := func(direct bool) clientMessages { return extendedQuery(text(direct, false)) }
	steps := []step{
		query, query, whole, whole, whole,
		func(direct bool) clientMessages {
			return clientMessages{&pgproto3.Parse{Name: statement, Query: text(direct, false)}}
		},
		func(direct bool) clientMessages {
			return clientMessages{&pgproto3.Parse{Name: statement, Query: text(direct, false)}, &pgproto3.Bind{PreparedStatement: statement, DestinationPortal: portal}}
		},
		fixed(&pgproto3.Bind{PreparedStatement: statement, DestinationPortal: portal}),
		fixed(&pgproto3.Bind{PreparedStatement: statement}, &pgproto3.Execute{MaxRows: rows}),
		fixed(&pgproto3.Execute{Portal: portal, MaxRows: rows}),
		fixed(&pgproto3.Describe{ObjectType: object[0], Name: name}),
		fixed(&pgproto3.Close{ObjectType: object[0], Name: name}),
		// These verdicts rest on the session, and pgjudge does not keep such a portal open.
		fixed(&pgproto3.Close{ObjectType: 'S', Name: "x"}, &pgproto3.Parse{Name: "x", Query: pick("SELECT customer_count()", "EXECUTE a")},
			&pgproto3.Bind{PreparedStatement: "x", DestinationPortal: "x"}, &pgproto3.Execute{Portal: "x"}, &pgproto3.Close{ObjectType: 'P', Name: "x"}),
		fixed(&pgproto3.Query{String: pick("SELECT customer_count()", "EXECUTE a")}),
		// SQL and the protocol share the names of statements.
		fixed(&pgproto3.Parse{Name: "a", Query: "SELECT 'parsed'"}), fixed(bindText("a"), &pgproto3.Execute{}), fixed(&pgproto3.Query{String: "DEALLOCATE b"}),
		fixed(&pgproto3.FunctionCall{Function: 1397, Arguments: [][]byte{[]byte("-7")}}), // abs(int4)
		fixed(&pgproto3.Flush{}), fixed(&pgproto3.CopyDone{}),
		fixed(&pgproto3.Sync{}), fixed(&pgproto3.Sync{}), fixed(&pgproto3.Sync{}), fixed(&pgproto3.Sync{}),
	}
	return steps[random.IntN(len(steps))]
}

func syncedIfSimple(plain step) step {
	switch plain(false)[0].(type) {
	case *pgproto3.Query, *pgproto3.FunctionCall:
		return func(direct bool) clientMessages { return append(clientMessages{&pgproto3.Sync{}}, plain(direct)...) }
	}
	return plain
}

// playSteps sends the steps without waiting, resets the connection, and returns every reply.
func playSteps(c *rawClient, steps []step, direct bool) []rawReply {
	const last = "the end"
	var messages clientMessages
	for _, step := range steps {
		messages = append(messages, step(direct)...)
	}
	c.send(append(messages, &pgproto3.Sync{}, &pgproto3.Query{String: "ROLLBACK"}, &pgproto3.Query{String: "DISCARD ALL"}, &pgproto3.Query{String: "SELECT '" + last + "'"})...)
	var replies []rawReply
	for {
		reply := c.reply()
		reply.Error = pgproto3.ErrorResponse{Code: strings.Replace(reply.Error.Code, "22P02", "25006", 1)}
		replies = append(replies, reply)
		if reply.Status == "closed" || slices.Contains(reply.Rows, last) {
			return replies
		}
	}
}

func TestRandomMessagesGetPostgreSQLsReplies(t *testing.T) {
	t.Parallel()
	configs := map[string]string{
		"plain":   "mode: block",
		"limited": "limits: {statement_time: 5m, idle_in_transaction: 5m, result_rows: 1000}",
	}
	for name, config := range configs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := pgtest.Database(t, pgtest.Shop)
			proxied, direct := dialRaw(t, startConfigured(t, db, config).URL), dialRaw(t, db.URL, "default_transaction_read_only", "on")
			// From 18 on, the server itself loses track of a Query in an unfinished pipeline, and raises internal errors.
			syncFirst := direct.value("SHOW server_version_num") >= "180000"
			for seed := range uint64(500) {
				random := rand.New(rand.NewPCG(seed, 0))
				steps := make([]step, 4+random.IntN(24))
				for i := range steps {
					if steps[i] = randomStep(random); syncFirst {
						steps[i] = syncedIfSimple(steps[i])
					}
				}
				got, want := playSteps(proxied, steps, false), playSteps(direct, steps, true)
				if !reflect.DeepEqual(got, want) {
					t.Fatalf("seed %d sent\n%s\npgjudge:\n%s\nPostgreSQL:\n%s", seed, describeSteps(steps), describeReplies(got), describeReplies(want))
				}
			}
		})
	}
}

func describeSteps(steps []step) string {
	var text strings.Builder
	for _, step := range steps {
		for _, message := range step(false) {
			fmt.Fprintf(&text, "%T%v ", message, message)
		}
		text.WriteString("\n")
	}
	return strings.ReplaceAll(text.String(), "*pgproto3.", "")
}

func describeReplies(replies []rawReply) string {
	var text strings.Builder
	for _, r := range replies {
		fmt.Fprintln(&text, r.Kinds, r.Status, r.Error.Code, r.Tags, r.Rows, r.Notices)
	}
	return text.String()
}
