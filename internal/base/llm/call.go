package llm

import (
	"context"
	"errors"
	"fmt"
)

const (
	// thinkingTokens is added to a request's MaxTokens for a model that thinks.
	thinkingTokens = 8192

	// A reply that was cut off is asked for again with this much more room.
	raiseFactor = 4
	leastRaised = 2048
)

// call is one request, and how its next attempt is to be worded.
type call struct {
	client  *Client
	request Request
	limits  limits

	habits    habit
	raised    bool // a reply has been cut off
	unbounded bool // the prompt and the budget together have overflowed
	spent     Reply
}

// converse makes attempts for as long as a failure shows how to word the next.
func (c *call) converse(ctx context.Context) (string, error) {
	for {
		// Ollama would silently drop the front of the prompt, where the instruction is.
		if tokens, room := c.request.tokens(), c.client.window.tokens(); tokens > room {
			return "", fmt.Errorf("%w: about %d tokens, and it reads %d (see llm.context_tokens)", ErrTooLong, tokens, room)
		}
		if err := c.limits.spend(ctx); err != nil {
			return "", err
		}
		text, err := c.attempt(ctx)
		if err == nil {
			// Only success proves a habit: an error may merely mention a parameter.
			c.client.habits.Or(uint32(c.habits))
		}
		if err == nil || ctx.Err() != nil || !c.adapt(err) {
			return text, err
		}
	}
}

// adapt reports whether it has changed anything that may help.
func (c *call) adapt(err error) bool {
	before, habits := c.budget(), c.habits
	c.habits |= suggestedBy(err)
	overflow, overflowed := errors.AsType[*overflowError](err)
	switch {
	case overflowed:
		c.client.window.learn(overflow.tokens)
		c.unbounded = true
	case c.habits == habits && errors.Is(err, ErrCutOff):
		c.raised = true
	}
	return c.habits != habits || c.budget() != before
}

// budget is the most tokens that the reply may take, or 0 for all that fit.
func (c *call) budget() int {
	budget := c.request.MaxTokens
	if budget == 0 || c.unbounded {
		return 0
	}
	if c.habits&thinks != 0 {
		budget += thinkingTokens
	}
	if c.raised {
		budget = max(raiseFactor*budget, leastRaised)
	}
	if set := c.client.options.OutputTokens; set > 0 {
		budget = set
	}
	// Some servers count the budget against the context, and refuse a sum that is over.
	if served := int(c.client.window.served.Load()); served > 0 {
		budget = min(budget, max(served-c.request.tokens(), c.request.MaxTokens))
	}
	return budget
}

func (c *call) attempt(ctx context.Context) (string, error) {
	client := c.client
	response, err := client.endpoint.chat(ctx, c.habits.shape(client.options, c.request, c.budget()), c.habits&reasons == 0)
	if err != nil {
		return "", err
	}
	read := response.Usage.PromptTokens
	c.spent.PromptTokens += read
	c.spent.CompletionTokens += max(response.Usage.CompletionTokens, response.Usage.TotalTokens-read)

	if response.fromOllama() && !client.window.loaded.Swap(true) {
		client.window.learn(client.endpoint.loadedContext(ctx, client.options.Model))
	}
	if c.request.tokens() <= client.window.tokens() && c.request.wasCut(read) {
		client.window.learn(read)
	}
	if c.request.tokens() > client.window.tokens() {
		return "", fmt.Errorf("%w: the endpoint reads only %d tokens, and drops the rest", ErrTooLong, client.window.tokens())
	}
	return response.answer(c.request.Stop)
}
