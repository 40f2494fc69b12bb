package llm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sashabaranov/go-openai"
)

// completion is a response with at least one choice.
type completion struct {
	openai.ChatCompletionResponse
	reasoning bool   // it has Ollama's field for thoughts, which go-openai lacks
	refusal   string // the model's, fit to show
}

// wholeEndings are the values of finish_reason with which endpoints end a reply that is complete.
var wholeEndings = []string{"", "stop", "stop_sequence", "end_turn", "eos", "eos_token"}

func (c completion) fromOllama() bool { return c.SystemFingerprint == "fp_ollama" }

// answer returns the answer proper, or an error if there is no whole one.
func (c completion) answer(stop []string) (string, error) {
	choice, usage := c.Choices[0], c.Usage
	text := strings.TrimSpace(choice.Message.Content)
	// Gemini's thoughts show only in the total.
	thought := c.reasoning || choice.Message.ReasoningContent != "" || usage.TotalTokens > usage.PromptTokens+usage.CompletionTokens ||
		usage.CompletionTokensDetails != nil && usage.CompletionTokensDetails.ReasoningTokens > 0
	// The opening tag may be in the prompt's template, and so not in the reply.
	if end := strings.LastIndex(text, "</think>"); end >= 0 {
		text, thought = strings.TrimSpace(text[end+len("</think>"):]), true
	}
	switch cutOff := choice.FinishReason == openai.FinishReasonLength; {
	case c.refusal != "", strings.HasPrefix(string(choice.FinishReason), string(openai.FinishReasonContentFilter)):
		return "", fmt.Errorf("%w: %s", ErrRefused, cmp.Or(c.refusal, "its content filter stopped the answer"))
	case strings.HasPrefix(text, "<think>"), cutOff && (thought || text == ""):
		return "", errCutOffThinking
	case cutOff:
		return "", ErrCutOff
	case choice.FinishReason == "" && c.fromOllama(): // others may give no reason for a whole one
		return "", errBrokenOff
	case !slices.Contains(wholeEndings, strings.ToLower(string(choice.FinishReason))):
		return "", fmt.Errorf("%w: the endpoint's finish_reason is %.40q", ErrCutOff, choice.FinishReason)
	}
	for _, word := range stop {
		text, _, _ = strings.Cut(text, word)
	}
	if text = strings.TrimSpace(text); text == "" {
		return "", ErrEmpty
	}
	return text, nil
}
