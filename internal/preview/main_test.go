package preview

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgjudge/pgjudge/internal/peek"
	"github.com/pgjudge/pgjudge/internal/pgtest"
	"github.com/pgjudge/pgjudge/judge"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// client is a peek.Reader like the proxy's: a real connection behind the real judge.
type client struct {
	conn  *pgconn.PgConn
	judge *judge.Conn
}

func connect(t *testing.T, setup ...string) *client {
	t.Helper()
	db := pgtest.Database(t, setup...)
	verdicts, err := judge.New(judge.Options{Upstream: db.URL})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(verdicts.Close)
	conn, err := pgconn.Connect(t.Context(), db.URL)
	if err != nil {
		t.Fatal(err)
	}
	c := &client{conn, verdicts.Connect(db.Name, "postgres", nil)}
	t.Cleanup(func() {
		c.judge.Close()
		conn.Close(context.Background())
	})
	return c
}

func (c *client) Read(ctx context.Context, query peek.Query) (*peek.Result, error) {
	statement := judge.Statement{SQL: query.SQL, Bound: true}
	var values [][]byte
	var formats []int16
	for _, param := range query.Params {
		statement.ParamTypes = append(statement.ParamTypes, param.Type)
		statement.Params = append(statement.Params, judge.Param{Value: param.Value, Binary: param.Binary})
		values, formats = append(values, param.Value), append(formats, map[bool]int16{true: 1}[param.Binary])
	}
	if verdict := c.judge.Judge(ctx, statement); verdict.Kind != judge.Read {
		return nil, &peek.Refusal{Code: verdict.Code, Reason: verdict.Reason}
	}
	read := c.conn.ExecParams(ctx, query.SQL, values, statement.ParamTypes, formats, nil).Read()
	result := new(peek.Result)
	for _, row := range read.Rows {
		cells := make([]*string, len(row))
		for i, cell := range row {
			if cell != nil {
				cells[i] = new(string(cell))
			}
		}
		result.Rows = append(result.Rows, cells)
	}
	return result, read.Err
}

// exec returns the last statement's result.
func (c *client) exec(t *testing.T, sql string) *pgconn.Result {
	t.Helper()
	results, err := c.conn.Exec(t.Context(), sql).ReadAll()
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return results[len(results)-1]
}

// describe gives a preview as lines that a test can look for.
func describe(p Preview) string {
	count := func(rows *int64) string {
		if rows == nil {
			return "?"
		}
		return fmt.Sprint(*rows)
	}
	lines := append([]string{"bound " + count(p.Rows)}, p.Notes...)
	for _, change := range p.Changes {
		lines = append(lines, fmt.Sprint(change.Action, " ", change.Table, " ", count(change.Rows)))
		for mark, rows := range map[string][][]*string{"-": change.Before, "+": change.After} {
			for _, row := range rows {
				line := []string{mark}
				for i, cell := range row {
					if expression, unknown := change.Unknown[change.Columns[i]]; unknown && mark == "+" {
						cell = new("<" + expression + ">")
					}
					line = append(line, *cmp.Or(cell, new("NULL")))
				}
				lines = append(lines, strings.Join(line, " "))
			}
		}
		for _, cascade := range change.Cascades {
			lines = append(lines, fmt.Sprint("cascade ", cascade.Action, " ", cascade.Table, " ", count(cascade.Rows)))
		}
		for _, trigger := range change.Triggers {
			lines = append(lines, fmt.Sprint("trigger ", trigger.Name, " ", trigger.When, " ", trigger.Runs))
		}
		lines = append(lines, change.Notes...)
	}
	return strings.Join(lines, "\n") + "\n"
}
