package nl

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/pgjudge/pgjudge/nl/internal/discover"
	"github.com/pgjudge/pgjudge/nl/internal/present"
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

func (q *inquiry) understand(ctx context.Context) (understand.Reading, error) {
	if q.options.SkipUnderstanding {
		return understand.Glance(q.question), nil
	}
	tokens := q.options.Model.ContextTokens()
	in := understand.Input{Question: q.question, AskedBack: q.askedBack(), About: q.about(), Foreign: discover.Foreign(q.schema, q.question)}
	in.Table, in.Column = discover.Specimen(q.schema)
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
