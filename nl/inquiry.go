package nl

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pgjudge/pgjudge/internal/peek"
	"github.com/pgjudge/pgjudge/nl/internal/check"
	"github.com/pgjudge/pgjudge/nl/internal/knowledge"
	"github.com/pgjudge/pgjudge/nl/internal/schema"
	"github.com/pgjudge/pgjudge/nl/internal/search"
	"github.com/pgjudge/pgjudge/nl/internal/state"
	"github.com/pgjudge/pgjudge/nl/internal/understand"
	"github.com/pgjudge/pgjudge/nl/internal/values"
)

// inquiry is one question on its way to an answer.
type inquiry struct {
	*Pipeline
	asker Asker
	db    peek.Reader
	base  *knowledge.Base

	question, folded string
	earlier          []turn
	mayChange        bool
	personal         bool // it came in a comment
	lasting          bool // the answer is kept on disk

	// look fills these.
	session schema.Session
	schema  *schema.Schema

	notes     []string
	notesLost bool
}

const (
	maxQuestion = 4000

	// Connections of one role that see different rows need different drafts.
	// This many are kept of each question.
	maxVariants = 8
)

func newInquiry(p *Pipeline, asker Asker, db peek.Reader, question string) *inquiry {
	question = strings.Join(strings.Fields(strings.ToValidUTF8(strings.ReplaceAll(question, "\x00", " "), "\uFFFD")), " ")
	return &inquiry{Pipeline: p, asker: asker, db: db, base: p.known.Load(), question: question, folded: search.Fold(question)}
}

// again returns the inquiry for a later execution, by when the role may have changed.
func (q *inquiry) again(db peek.Reader) *inquiry {
	return newInquiry(q.Pipeline, q.asker, db, q.question)
}

// draft takes the cheapest way to an answer.
func (q *inquiry) draft(ctx context.Context) (*draft, error) {
	if utf8.RuneCountInString(q.question) > maxQuestion {
		return nil, &Error{Code: codeTooLarge, Message: fmt.Sprintf("pgjudge takes questions of at most %d characters.", maxQuestion)}
	}
	if example, ok := q.base.Verified(q.question); ok {
		return q.fromExample(ctx, example)
	}
	if d, err := q.draftNotes(ctx); d != nil || err != nil {
		return d, err
	}
	greets := understand.IsGreeting(q.question)
	if q.options.Model == nil && !greets {
		return nil, errNoModel()
	}
	if err := q.look(ctx); err != nil {
		return nil, err
	}
	if greets {
		return q.greeting(), nil
	}
	var err error
	if q.notes, err = q.options.Notes.Notes(ctx, q.asker.Database, q.asker.User); err != nil {
		q.options.Logger.Warn("notes cannot be read, so a question is answered without them", "error", err)
		q.notesLost = true
	}
	q.earlier = slices.DeleteFunc(q.earlier, func(t turn) bool {
		return t.role != q.session.Role && (t.role != "" || !q.schema.Permits(t.standalone+" "+t.sql)) ||
			!q.schema.Permits(t.sql) || !q.sees(ctx, t.witnesses)
	})
	if q.lasting {
		return q.fromShelf(ctx)
	}
	return q.fromCache(ctx)
}

func (q *inquiry) fromExample(ctx context.Context, example knowledge.Example) (*draft, error) {
	query, err := check.Parse(ctx, example.SQL)
	if err != nil {
		return nil, fmt.Errorf("the verified example at line %d of the knowledge file does not run: %w", example.Line, err)
	}
	kind := understand.Data
	if query.Select == nil {
		kind = understand.Change
	}
	return &draft{Kind: string(kind), Question: q.question, SQL: query.SQL, Verified: true, Unlimited: true}, nil
}

// look finds out who is asking now and what they may read.
func (q *inquiry) look(ctx context.Context) (err error) {
	if q.schema != nil {
		return nil
	}
	if q.session, err = schema.ReadSession(ctx, q.db); err != nil {
		return err
	}
	key := state.Digest(q.asker.Database, q.session.Role, q.session.Path, q.session.Stamp, q.base.Digest)
	q.schema, err = share(ctx, q.schemas.Do, key, func(ctx context.Context) (*schema.Schema, error) { return schema.Load(ctx, q.db, q.base) })
	return err
}

// share computes a value once for all who want it at the same time. A failure
// on another's connection, or a refusal worded for them, is not taken over.
func share[V any](ctx context.Context, do func(context.Context, string, func(context.Context) (V, error)) (V, error),
	key string, compute func(context.Context) (V, error),
) (V, error) {
	own := false
	value, err := do(ctx, key, func(ctx context.Context) (V, error) {
		own = true
		return compute(ctx)
	})
	if _, general := errors.AsType[modelFault](err); err != nil && !own && !general && ctx.Err() == nil {
		return compute(ctx)
	}
	return value, err
}

// key names all that an answer depends on, with more parts for some uses.
func (q *inquiry) key(more ...string) string {
	return state.Digest(append([]string{
		q.asker.Database, q.session.Role, q.session.Path, q.session.Zone, q.schema.Digest, q.base.Digest, q.folded,
	}, more...)...)
}

// fromShelf answers ask(). Its key leaves out the notes, so that a dashboard
// does not move when its owner has something remembered.
func (q *inquiry) fromShelf(ctx context.Context) (*draft, error) {
	for variant := range maxVariants {
		key := q.key(q.asker.User, strconv.Itoa(variant))
		d, err := q.shelf.Get(key)
		if err != nil {
			q.options.Logger.Warn("a lasting answer cannot be read, and is written anew", "error", err)
		}
		if d != nil && !q.suits(ctx, d) {
			continue
		}
		if d != nil && q.holds(ctx, d) {
			return d, nil
		}
		if d, err = q.fromCache(ctx); err == nil && d.refusal(false) == nil {
			if err := q.shelf.Put(key, d); err != nil {
				q.options.Logger.Warn("an answer to ask() will not outlast a restart; set questions.state to a writable folder", "error", err)
			}
		}
		return d, err
	}
	return q.fromCache(ctx)
}

// fromCache reuses the answer to the same question after the same turns, or
// after any turns if it did not lean on them.
func (q *inquiry) fromCache(ctx context.Context) (*draft, error) {
	alone := q.key(q.zone(), q.base.CodeDigest, state.Digest(q.notes...))
	key := alone
	for _, t := range q.earlier {
		key = state.Digest(key, t.standalone, t.sql, t.askedBack)
	}
	if d, ok := q.drafts.Get(alone); ok && key != alone && !d.FollowUp && q.askedBack() == "" && q.suits(ctx, d) && q.holds(ctx, d) {
		return d, nil
	}
	for range maxVariants {
		var fresh *draft
		d, err := share(ctx, q.drafts.Do, key, func(ctx context.Context) (_ *draft, err error) {
			fresh, err = q.compose(ctx)
			return fresh, err
		})
		switch {
		case err != nil:
			return nil, err
		case d == fresh && d.Kind == kindClarify:
			q.drafts.Remove(key)
			return d, nil
		case d == fresh:
			if _, taken := q.drafts.Get(alone); !taken && !d.FollowUp {
				q.drafts.Add(alone, d)
			}
			return d, nil
		case !q.suits(ctx, d):
			key = state.Digest(key)
		case !q.holds(ctx, d):
			q.drafts.Remove(key)
		default:
			return d, nil
		}
	}
	return q.compose(ctx)
}

var stringConstant = regexp.MustCompile(`'%?([^'%]+)%?'`)

// suits reports whether a draft for the same folded question is right for this
// asker: they see its witnesses, and spell alike the values that it took as typed.
func (q *inquiry) suits(ctx context.Context, d *draft) bool {
	for _, constant := range stringConstant.FindAllStringSubmatch(d.SQL, -1) {
		if value := constant[1]; len(value) > 1 && strings.Contains(d.Asked, value) && !strings.Contains(q.question, value) {
			return false
		}
	}
	return q.sees(ctx, d.Witnesses)
}

func (q *inquiry) sees(ctx context.Context, witnesses []values.Match) bool {
	return !slices.ContainsFunc(witnesses, func(m values.Match) bool { return !m.Visible(ctx, q.db) })
}

// holds reports whether a draft is still good. One from mid-pipeline was neither
// planned nor given values, so it goes once it fails to plan, or once the
// spelling of its values need no longer be a guess.
func (q *inquiry) holds(ctx context.Context, d *draft) bool {
	if d.Day != "" && d.Day != q.session.Today {
		return false
	}
	if !d.Unplanned {
		return true
	}
	planned, err := q.plan(ctx, d)
	_, failed := errors.AsType[*check.Problem](err)
	guessed := !q.options.WithholdValues && stringConstant.MatchString(d.SQL)
	return !failed && (!planned || !guessed)
}

// zone is the time zone last named in the conversation.
func (q *inquiry) zone() string {
	for _, t := range slices.Backward(q.earlier) {
		if t.zone != "" {
			return t.zone
		}
	}
	return ""
}

// askedBack is the question that the last turn left open.
func (q *inquiry) askedBack() string {
	if len(q.earlier) == 0 {
		return ""
	}
	return q.earlier[len(q.earlier)-1].askedBack
}
