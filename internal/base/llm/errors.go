package llm

import (
	"errors"
	"fmt"
	"net/http"
	"time"
)

// The failures that a caller may want to tell apart, with [errors.Is].
var (
	ErrUnreachable = errors.New("the model cannot be reached")
	ErrTimeout     = errors.New("the model did not answer")
	ErrCutOff      = errors.New("the model's answer was cut off")
	ErrEmpty       = errors.New("the model's answer was empty")
	ErrRefused     = errors.New("the model refused")
	ErrTooLong     = errors.New("the prompt does not fit the model's context")
	ErrBudget      = errors.New("the budget of model calls is used up")
)

var errBrokenOff = fmt.Errorf("%w by Ollama, which stops a model that keeps repeating itself", ErrCutOff)

var errCutOffThinking = fmt.Errorf("%w while it was still thinking; see llm.output_tokens and llm.reasoning_effort", ErrCutOff)

// overflowError is an endpoint's word that a request exceeds its context.
type overflowError struct {
	message string
	tokens  int // of the context, or 0 if it did not say
}

func (e *overflowError) Error() string { return ErrTooLong.Error() + ": " + e.message }
func (e *overflowError) Unwrap() error { return ErrTooLong }

// statusError is an endpoint's refusal, whatever status it came with.
type statusError struct {
	status     int
	message    string // one line, without the key
	outOfQuota bool
	retryAfter time.Duration
}

var remedies = map[int]string{
	http.StatusUnauthorized: "; check the API key in PGJUDGE_LLM_API_KEY",
	http.StatusForbidden:    "; check the API key in PGJUDGE_LLM_API_KEY",
	http.StatusNotFound:     "; check --llm-model, and --llm-url, which usually ends in /v1",
}

func (e *statusError) Error() string {
	return fmt.Sprintf("the model's endpoint answered %d: %s%s", e.status, e.message, remedies[e.status])
}
