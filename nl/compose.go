package nl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pgjudge/pgjudge/nl/internal/check"
	"github.com/pgjudge/pgjudge/nl/internal/discover"
	"github.com/pgjudge/pgjudge/nl/internal/present"
	"github.com/pgjudge/pgjudge/nl/internal/schema"
	"github.com/pgjudge/pgjudge/nl/internal/search"
	"github.com/pgjudge/pgjudge/nl/internal/understand"
	"github.com/pgjudge/pgjudge/nl/internal/values"
	"github.com/pgjudge/pgjudge/nl/internal/write"
)

// compose runs the stages for a question that has no answer yet.
func (q *inquiry) compose(ctx context.Context) (*draft, error) {
	reading, err := q.understand(ctx)
	if err != nil {
		return nil, modelFault{err}
	}
	d := &draft{
		Kind: string(reading.Kind), Question: reading.Question, FollowUp: reading.FollowUp, Zone: cmp.Or(reading.Zone, q.zone()),
		Unlimited: reading.Wants.All || reading.Wants.Ranking, Asked: q.question, Summary: reading.Wants.Summary,
		Series: reading.Wants.Trend || strings.Contains(q.folded, "sparkline"),
	}
	if d.FollowUp {
		for _, t := range q.earlier {
			d.Witnesses = slices.DeleteFunc(d.Witnesses, func(m values.Match) bool { return slices.Contains(t.witnesses, m) })
			d.Witnesses = append(d.Witnesses, t.witnesses...)
		}
	}
	switch kind := reading.Kind; {
	case kind == understand.Unsafe || kind == understand.Unrelated:
		return nil, errUnsafe(kind)
	case kind == understand.Greeting:
		return q.greeting(), nil
	case kind == understand.Change && !q.mayChange:
		return nil, errChange()
	case reading.AskBack != "":
		d.Kind, d.AskBack = kindClarify, reading.AskBack
		return d, nil
	case kind == understand.Logic || kind == understand.Navigation || kind == understand.Guidance:
		return d, q.explain(ctx, d, reading)
	}
	return d, q.writeSQL(ctx, d, reading)
}

func (q *inquiry) greeting() *draft {
	return &draft{Kind: string(understand.Greeting), Text: present.Greeting(q.schema, q.base.Examples)}
}

// about is the knowledge file's account of the business, in at most a sixth of the context.
func (q *inquiry) about() string {
	return search.Clip(q.schema.Permitted(q.base.About), q.options.Model.ContextTokens()/2)
}

func (q *inquiry) glossary(query string) []string {
	if q.options.SkipGlossary {
		return nil
	}
	return discover.Glossary(q.schema, q.base, query)
}

func (q *inquiry) understand(ctx context.Context) (understand.Reading, error) {
	if q.options.SkipUnderstanding {
		return understand.Glance(q.question), nil
	}
	tokens := q.options.Model.ContextTokens()
	in := understand.Input{Question: q.question, AskedBack: q.askedBack(), About: q.about()}
	for _, t := range q.earlier {
		in.Earlier = append(in.Earlier, search.Clip(t.standalone, 300))
	}
	glossary := q.glossary(q.question)
	for _, hint := range slices.Concat(glossary[:min(len(glossary), 2)], discover.Notes(q.schema, q.notes, q.question)) {
		in.Hints = append(in.Hints, search.Clip(hint, 120))
	}
	in.Partial = !discover.Fits(q.schema, write.SchemaBudget(in.About, tokens))
	in.Outline = discover.Outline(q.schema, q.question+" "+strings.Join(slices.Concat(in.Earlier, in.Hints), " "), understand.Room(in, tokens))
	reading, err := understand.Ask(ctx, q.options.Model, in)
	if reading.Kind == understand.Unrelated && discover.Familiar(q.schema, q.question) {
		reading.Kind = understand.Data // The next call sees the descriptions too, and can still decline.
	}
	return reading, err
}

// brief gathers what the second call is told, and returns the tables in it.
func (q *inquiry) brief(ctx context.Context, d *draft, reading understand.Reading) (write.Brief, []*schema.Table) {
	query := reading.Query()
	b := write.Brief{
		Kind: d.Kind, Change: reading.Kind == understand.Change, About: q.about(), Question: q.question,
		SessionZone: q.session.Zone, Zone: d.Zone,
		Range: reading.DefaultRange(), Numbers: understand.Numbers(q.question),
		Glossary: q.glossary(query), Notes: discover.Notes(q.schema, q.notes, query), Code: discover.Source(q.schema, q.base, query),
	}
	// Told the date for no reason, a small model filters by it.
	if reading.ConcernsTime() || d.Zone != "" {
		b.Today = q.session.Today
	}
	if !q.options.SkipExamples {
		b.Examples = discover.Examples(q.schema, q.base, reading.Question)
	}
	if reading.Kind == understand.Navigation || reading.Kind == understand.Guidance {
		b.Routes = discover.Routes(q.schema, q.base, query)
	}
	if reading.Question != q.question {
		b.Rewritten = reading.Question
	}
	// The tables that a formula, a like example or the last turn uses are likely needed again.
	clues := slices.Concat([]string{query}, b.Glossary)
	for _, example := range b.Examples[:min(len(b.Examples), 1)] {
		clues = append(clues, example.SQL)
	}
	if reading.FollowUp && len(q.earlier) > 0 {
		for _, t := range q.earlier {
			b.Earlier = append(b.Earlier, write.Turn{Question: t.standalone, SQL: t.sql, AskedBack: t.askedBack})
		}
		clues = append(clues, q.earlier[len(q.earlier)-1].standalone, q.earlier[len(q.earlier)-1].sql)
	}
	selection := discover.Select(q.schema, strings.Join(clues, " "), reading.Tables, write.SchemaBudget(b.About, q.options.Model.ContextTokens()))

	var found values.Found
	if !q.options.WithholdValues {
		found = q.values.Find(ctx, q.db, values.Request{Schema: q.schema, Tables: selection.Tables, Question: reading.Question, Named: reading.Values})
	}
	b.Values = found.Matches
	d.Witnesses = append(d.Witnesses, slices.DeleteFunc(slices.Clone(found.Matches), func(m values.Match) bool { return !m.Guarded })...)

	views, routines := discover.Code(q.schema, query, reading.Kind == understand.Logic || reading.Kind == understand.DataLogic)
	definitions := q.schema.Definitions(ctx, q.db, selection.Tables, views, routines)
	b.Code = append(definitions.Code, b.Code...)
	b.Schema = selection.Render(definitions.Checks, found.Samples)
	return b, selection.Tables
}

var relativeDate = regexp.MustCompile(`(?i)\b(current_date|current_timestamp|localtimestamp|now)\b`)

var year = regexp.MustCompile(`\b20\d\d\b`)

// spellsOutDate reports whether sql may have turned "yesterday" into a date.
func spellsOutDate(sql, question string) bool {
	return year.MatchString(sql) && !year.MatchString(question)
}

// writeSQL fills in the draft's SQL, giving each problem back for a repair.
func (q *inquiry) writeSQL(ctx context.Context, d *draft, reading understand.Reading) error {
	brief, tables := q.brief(ctx, d, reading)
	var failure *write.Failure
	var problem *check.Problem
	for range 1 + q.options.Repairs {
		reply, err := write.SQL(ctx, q.options.Model, brief, failure)
		switch {
		case err != nil:
			return modelFault{err}
		case reply.Unreadable:
			problem = &check.Problem{Code: codeFault, Message: "the model's reply held no SQL"}
		case reply.Text == "":
			return q.errUnanswerable(reply.Missing, tables)
		default:
			err = q.accept(ctx, d, reading, reply.Text)
			if err == nil {
				d.Assumptions = assumptions(brief, reply, d.SQL)
				if spellsOutDate(d.SQL, d.Question) {
					d.Day = q.session.Today
				}
				if reading.Wants.Chart {
					q.planChart(ctx, d)
				}
				return nil
			}
			var repairable bool
			if problem, repairable = errors.AsType[*check.Problem](err); !repairable {
				return err
			}
		}
		next := &write.Failure{Reply: q.schema.Scrub(reply.Text), Problem: problem.ForModel(q.schema, reply.Text)}
		if failure != nil && *next == *failure {
			break // The same prompt would get the same reply.
		}
		failure = next
	}
	return q.errUnrepaired(problem, tables)
}

// accept puts sql in the draft if it passes every check.
func (q *inquiry) accept(ctx context.Context, d *draft, reading understand.Reading, sql string) error {
	query, err := check.Parse(ctx, sql)
	if err != nil {
		return err
	}
	change := reading.Kind == understand.Change
	if query.Select == nil && !change {
		// Something talked the model into this, so it gets no second try.
		return &Error{Code: codeWrite, Message: "pgjudge refused a write: the SQL written for this question is not a plain SELECT, and the question asks for no change."}
	}
	if query.Constant() && len(reading.Terms) > 0 {
		return &check.Problem{Code: check.UndefinedTable, Message: "the query reads no table, so its result would be made up"}
	}
	planned, err := query.Verify(ctx, q.db, q.schema)
	if problem, ok := errors.AsType[*check.Problem](err); ok && change && problem.Code == codeWrite {
		planned, err = true, nil // A change may call code that writes. It is held like any other.
	}
	d.SQL, d.Unplanned = query.SQL, !planned
	return err
}

func assumptions(brief write.Brief, reply write.Reply, sql string) []string {
	list := values.Assumptions(brief.Values, sql)
	if brief.Range != "" && relativeDate.MatchString(sql) {
		list = append(list, "the trend covers the last "+brief.Range)
	}
	if brief.Zone != "" && strings.Contains(sql, brief.Zone) {
		list = append(list, "times are in "+brief.Zone)
	}
	if reply.Assumption != "" {
		list = append(list, reply.Assumption)
	}
	return list
}

// explain fills in the draft's text.
func (q *inquiry) explain(ctx context.Context, d *draft, reading understand.Reading) error {
	brief, tables := q.brief(ctx, d, reading)
	var failure *write.Failure
	var problem *check.Problem
	for range 1 + min(q.options.Repairs, 1) {
		reply, err := write.Explain(ctx, q.options.Model, brief, failure)
		switch {
		case err != nil:
			return modelFault{err}
		case reply.Unreadable:
			return modelFault{errors.New("the model's reply held no answer")}
		case reply.Text == "":
			return q.errUnanswerable(reply.Missing, tables)
		}
		// Guidance may well speak of a column that is yet to be added.
		if problem = check.Prose(q.schema, reply.Text, fmt.Sprint(brief.Code, brief.Routes, brief.Glossary), reading.Kind == understand.Navigation); problem == nil || reading.Kind == understand.Guidance {
			d.Text = reply.Text
			if reading.Kind == understand.Logic {
				d.Text += present.Sources(brief.Code, reply.Text)
			}
			return nil
		}
		failure = &write.Failure{Reply: q.schema.Scrub(reply.Text), Problem: problem.ForModel(q.schema, reply.Text)}
	}
	return q.errUnrepaired(problem, tables)
}

func (q *inquiry) errUnanswerable(reason string, likely []*schema.Table) *Error {
	reason = cmp.Or(strings.TrimSuffix(reason, "."), "the model found nothing in its tables for that")
	if len(q.schema.Tables) == 0 {
		return &Error{Code: codeUnanswerable, Kind: kindUnanswerable, Message: "pgjudge cannot answer that: this role can read no table here."}
	}
	return &Error{
		Code: codeUnanswerable, Kind: kindUnanswerable,
		Message: fmt.Sprintf("pgjudge cannot answer that from this database: %s. It can answer questions about %s.", reason, present.Subjects(q.schema, likely)),
		Hint:    "For example: " + strings.Join(present.Suggestions(q.schema, q.base.Examples), " / "),
	}
}

// errUnrepaired words the last problem of SQL that the model could not mend.
func (q *inquiry) errUnrepaired(problem *check.Problem, likely []*schema.Table) *Error {
	switch problem.Code {
	case check.UndefinedTable, check.UndefinedColumn:
		failure := q.errUnanswerable(problem.Message, likely)
		failure.Code = problem.Code
		return failure
	case check.Forbidden:
		return &Error{Code: codeUnsafe, Kind: string(understand.Unsafe), Message: "pgjudge refused the question: " + problem.Message + "."}
	case codeWrite:
		return &Error{Code: codeWrite, Message: "pgjudge refused a write in the SQL written for this question: " + problem.Message + "."}
	}
	return &Error{
		Code: problem.Code, Message: "pgjudge could not answer: the model wrote no SQL that runs: " + problem.Message + ".",
		Hint: "Ask in other words, or add a verified example to the knowledge file.",
	}
}
