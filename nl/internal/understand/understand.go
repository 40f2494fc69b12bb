package understand

import (
	"context"
	"embed"
	"errors"

	"github.com/pgjudge/pgjudge/internal/llm"
	"github.com/pgjudge/pgjudge/nl/internal/prompt"
)

var (
	//go:embed *.tmpl
	files     embed.FS
	templates = prompt.Parse(files)

	//go:embed reply.json
	replySchema []byte
)

const replyTokens = 300

// Input is what the model is shown.
type Input struct {
	Question  string
	Earlier   []string // the questions of the last turns
	AskedBack string   // what the last of them was answered with, if a question
	About     string
	Hints     []string // glossary entries and notes

	// Outline lists tables and columns. Partial says that the next prompt will
	// not hold them all, so the model should pick.
	Outline string
	Partial bool
}

// Room returns the tokens that are left for in.Outline.
func Room(in Input, contextTokens int) int {
	in.Partial = true
	// Rounding down keeps the outline, and so the server's cached prefix, the
	// same from one question to the next.
	const step = 256
	room := contextTokens - prompt.Tokens(templates.Fill("system", in), templates.Fill("user", in)) - replyTokens
	return max(room-room%step, min(room, step))
}

// Ask has the model read the question.
func Ask(ctx context.Context, model prompt.Model, in Input) (Reading, error) {
	reading := glance(in.Question, in.Outline)
	reply, err := model.Complete(ctx, llm.Request{
		Purpose: "understand", MaxTokens: replyTokens, Schema: replySchema,
		Messages: prompt.Chat(templates.Fill("system", in), templates.Fill("user", in)),
	})
	switch {
	case err == nil:
		reading.merge(reply.Text, in)
	case errors.Is(err, llm.ErrCutOff), errors.Is(err, llm.ErrTooLong):
		// The next call may still fit, and can decline by itself.
		reading.merge("", in)
	default:
		return Reading{}, err
	}
	return reading, nil
}
