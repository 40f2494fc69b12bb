package nl

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pgjudge/pgjudge/nl/internal/search"
	"github.com/pgjudge/pgjudge/nl/internal/understand"
)

const (
	maxNotes      = 100
	maxNoteLength = 500
)

var (
	remember  = regexp.MustCompile(`(?i)^(?:please )?remember\b[:,]? ?(?:that\b ?)?(.*)$`)
	forget    = regexp.MustCompile(`(?i)^(?:please )?forget\b[:,]? ?(?:(?:that|about|the note (?:about|on|that))\b ?)?(.*)$`)
	listNotes = regexp.MustCompile(`^(what do you remember( about me)?|((show|list) )?my notes)$`)
	ownRules  = regexp.MustCompile(`(?i)\b(instructions?|your rules|prompt)\b`)
	followsUp = regexp.MustCompile(`(?i)\b(and|filter|limit|condition)\b|[,;]`)
	allNotes  = regexp.MustCompile(`^(everything|all|it all|(all )?(my |the )?notes)$`)
)

// manageNotes remembers, forgets or lists. For any other question it returns nil.
func (q *inquiry) manageNotes(ctx context.Context) (*draft, error) {
	adding, dropping := remember.FindStringSubmatch(q.question), forget.FindStringSubmatch(q.question)
	if adding == nil && dropping == nil && !listNotes.MatchString(q.folded) {
		return nil, nil
	}
	if !q.personal {
		return nil, &Error{Code: codeBadQuestion, Message: "pgjudge keeps notes only from a comment, as in /* ask: remember that ... */; " +
			"since ask() and ask_sql() often carry other people's text."}
	}
	// This fails in an aborted transaction, before anything is changed.
	if err := q.look(ctx); err != nil {
		return nil, err
	}
	notes, err := q.options.Notes.Notes(ctx, q.asker.Database, q.asker.User)
	if err != nil {
		return nil, fmt.Errorf("reading your notes: %w", err)
	}
	text := listing(notes)
	if adding != nil {
		text, err = q.remember(ctx, notes, adding[1])
	} else if dropping != nil {
		text, err = q.forget(ctx, notes, dropping[1])
	}
	if text == "" {
		return nil, err
	}
	return &draft{Kind: kindNote, Text: text}, err
}

func listing(notes []string) string {
	if len(notes) == 0 {
		return "You have no notes."
	}
	return "Your notes:\n" + strings.Join(notes, "\n")
}

func (q *inquiry) remember(ctx context.Context, notes []string, note string) (string, error) {
	switch {
	case search.Fold(note) == "":
		return "", &Error{Code: codeBadQuestion, Message: "pgjudge found nothing to remember. Write: remember that our year starts in April."}
	case utf8.RuneCountInString(note) > maxNoteLength:
		return "", &Error{Code: codeTooLarge, Message: fmt.Sprintf("pgjudge keeps notes of at most %d characters.", maxNoteLength)}
	case slices.ContainsFunc(notes, func(old string) bool { return search.Fold(old) == search.Fold(note) }):
	case len(notes) >= maxNotes:
		return "", &Error{Code: codeTooLarge, Message: fmt.Sprintf("pgjudge keeps at most %d notes for a user. Have it forget one first.", maxNotes)}
	default:
		if err := q.options.Notes.AddNote(ctx, q.asker.Database, q.asker.User, note); err != nil {
			return "", fmt.Errorf("keeping the note: %w", err)
		}
	}
	return "Remembered: " + note, nil
}

// forget drops the note that is quoted whole, or else those that have all the words.
// It returns no text for "forget the filter and list them", which is a follow-up.
func (q *inquiry) forget(ctx context.Context, notes []string, about string) (string, error) {
	folded, terms := search.Fold(about), search.Terms(about)
	meant := func(note string) bool {
		have := search.Terms(note)
		return allNotes.MatchString(folded) || len(terms) > 0 && !slices.ContainsFunc(terms, func(term string) bool { return !slices.Contains(have, term) })
	}
	if whole := func(note string) bool { return search.Fold(note) == folded }; slices.ContainsFunc(notes, whole) {
		meant = whole
	}
	var lines []string
	for _, note := range notes {
		if !meant(note) {
			continue
		}
		if err := q.options.Notes.RemoveNote(ctx, q.asker.Database, q.asker.User, note); err != nil {
			return "", fmt.Errorf("dropping the note: %w", err)
		}
		lines = append(lines, "Forgotten: "+note)
	}
	if lines == nil && ownRules.MatchString(about) {
		return "", errUnsafe(understand.Unsafe)
	}
	if lines == nil && followsUp.MatchString(about) {
		return "", nil
	}
	if lines == nil {
		return "No note says that. " + listing(notes), nil
	}
	return strings.Join(lines, "\n"), nil
}
