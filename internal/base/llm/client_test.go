package llm_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/pgjudge/pgjudge/internal/base/llm"
	"github.com/pgjudge/pgjudge/internal/base/llm/llmtest"
)

const apiKey = "sk-secret-key"

var question = llm.Request{Purpose: "write", Messages: []llm.Message{{Role: llm.User, Content: "hello"}}, MaxTokens: 8, Stop: []string{"END"}}

func start(t *testing.T, options llm.Options, script ...llmtest.Response) (*llm.Client, *llmtest.Server) {
	t.Helper()
	server := llmtest.Start(t)
	server.Script(script...)
	options.URL, options.APIKey = server.URL+options.URL, apiKey
	if options.Model == "" {
		options.Model = llmtest.Model
	}
	client, err := llm.New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client, server
}

func expectBody(t *testing.T, request llmtest.Request, present, absent string) {
	t.Helper()
	if !json.Valid([]byte(request.Body)) {
		t.Errorf("not JSON: %s", request.Body)
	}
	for part := range strings.FieldsSeq(present) {
		if !strings.Contains(request.Body, part) {
			t.Errorf("%s lacks %s", request.Body, part)
		}
	}
	for part := range strings.FieldsSeq(absent) {
		if strings.Contains(request.Body, part) {
			t.Errorf("%s has %s", request.Body, part)
		}
	}
}

func TestRequestAndReply(t *testing.T) {
	var observed int
	client, server := start(t, llm.Options{
		URL:     "/chat/completions/",
		Observe: func(_ string, prompt, completion int, _ time.Duration, _ error) { observed = prompt + completion },
	}, llmtest.Response{Text: " hi\n"})
	request := question
	request.Schema = json.RawMessage(`{"b":1,"a":2}`)
	reply, err := client.Complete(t.Context(), request)
	if want := (llm.Reply{Text: "hi", PromptTokens: 2, CompletionTokens: 2}); reply != want || observed != 4 {
		t.Fatalf("got %+v, %v; observed %d tokens", reply, err, observed)
	}
	sent := server.Requests()[0]
	expectBody(t, sent, `"temperature":0, "max_tokens":8 "stream":false "stop":["END"] {"b":1,"a":2}`, `max_completion_tokens tools`)
	if sent.URL != "/v1/chat/completions" || sent.Header.Get("Authorization") != "Bearer "+apiKey {
		t.Errorf("sent to %s with %v", sent.URL, sent.Header)
	}
}

func TestOnlyAWholeAnswerIsReturned(t *testing.T) {
	for _, test := range []struct {
		response llmtest.Response
		want     string // the text, or part of the error
	}{
		{llmtest.Response{Text: "<think>read</think>\nwrite"}, "write"},
		{llmtest.Response{Text: "read, perhaps</think>write"}, "write"},
		{llmtest.Response{Text: "write END read"}, "write"},
		{llmtest.Response{Text: "<think>read"}, llm.ErrCutOff.Error()},
		{llmtest.Response{Text: "read", FinishReason: "length"}, llm.ErrCutOff.Error()},
		{llmtest.Response{Text: "read", FinishReason: "content_filter"}, "refused: its content filter"},
		{llmtest.Response{Body: `{"choices": [{"message": {"content": null, "refusal": "I can't help."}}]}`}, "refused: I can't help."},
		{llmtest.Response{Status: 400, Body: `[{"error": {"code": 400, "message": "No such key", "status": "INVALID_ARGUMENT"}}]`}, "400: No such key"},
		{llmtest.Response{Text: "<think>read</think> "}, llm.ErrEmpty.Error()},
		{llmtest.Response{Body: `{"system_fingerprint": "fp_ollama", "choices": [{"message": {"content": "SELECT 1000"}, "finish_reason": null}]}`}, "cut off by Ollama"},
		{llmtest.Response{Body: `{"choices": [{"message": {"content": "read"}}]}`}, "read"},
		{llmtest.Response{Text: "read", FinishReason: "abort"}, `finish_reason is "abort"`},
		{llmtest.Response{Text: "read", FinishReason: "error"}, `finish_reason is "error"`},
		{llmtest.Response{Text: "SELECT 1", FinishReason: "EOS"}, "SELECT 1"},
		{llmtest.Response{Body: `{"choices": []}`}, "holds no chat completion"},
		{llmtest.Response{Body: `<html>`}, "holds no chat completion"},
		{llmtest.Response{Body: `{"error": {"message": "over\nloaded"}}`}, "200: over loaded"},
		{llmtest.Response{Status: 404, Body: `{"error": "no such model"}`}, "404: no such model; check --llm-model"},
		{llmtest.Response{Status: 500, Text: "read"}, "500: Internal Server Error"},
		{llmtest.Response{Status: 307, Header: http.Header{"Location": {"/elsewhere"}}}, "307"},
		{llmtest.Response{Status: 401, Body: `{"error": {"message": "bad ` + apiKey + `, or sk-se****key"}}`}, "401: bad [hidden], or [hidden];"},
	} {
		client, _ := start(t, llm.Options{}, test.response)
		reply, err := client.Complete(t.Context(), question)
		if err == nil && reply.Text != test.want || err != nil && (reply.Text != "" || !strings.Contains(err.Error(), test.want)) {
			t.Errorf("%+v: got %q, %v", test.response, reply.Text, err)
		}
	}
}

func TestRetries(t *testing.T) {
	for name, test := range map[string]struct {
		response llmtest.Response
		attempts int
	}{
		"server error":      {llmtest.Response{Status: 503}, 2},
		"rate limit":        {llmtest.Response{Status: 429, Header: http.Header{"Retry-After": {"0"}}}, 2},
		"long Retry-After":  {llmtest.Response{Status: 429, Header: http.Header{"Retry-After": {"30"}}}, 1},
		"exhausted quota":   {llmtest.Response{Status: 429, Body: `{"error": {"message": "pay", "code": "insufficient_quota"}}`}, 1},
		"bad request":       {llmtest.Response{Status: 400}, 1},
		"an answer cut off": {llmtest.Response{Text: "a", FinishReason: "length"}, 2},
	} {
		client, server := start(t, llm.Options{Retries: 1}, test.response)
		if _, err := client.Complete(t.Context(), question); err == nil || len(server.Requests()) != test.attempts {
			t.Errorf("%s: %v after %d attempts", name, err, len(server.Requests()))
		}
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	client, _ := start(t, llm.Options{Retries: 1},
		llmtest.Response{Status: 429, Header: http.Header{"Retry-After": {"0.6"}}}, llmtest.Response{Text: "hi"})
	began := time.Now()
	if _, err := client.Complete(t.Context(), question); err != nil || time.Since(began) < 600*time.Millisecond {
		t.Errorf("got %v after %s", err, time.Since(began))
	}
}

func TestAnEndpointsHabitsAreLearnedOnce(t *testing.T) {
	rejects := func(word string) llmtest.Response {
		return llmtest.Response{Status: 400, Body: `{"error": {"message": "see '` + word + `'"}}`}
	}
	for _, test := range []struct {
		model           string
		first           llmtest.Response
		requests        int
		present, absent string
	}{
		{"o3-mini", llmtest.Response{Text: "hi"}, 2, `"max_completion_tokens":8200`, `temperature "max_tokens" stop`},
		{"renamed", rejects("max_completion_tokens"), 3, `"max_completion_tokens":8200`, `temperature "max_tokens" stop`},
		{"thinker", llmtest.Response{Text: "<think>so", FinishReason: "length"}, 3, `"max_tokens":8200 temperature`, `stop`},
		{"plain", rejects("response_format"), 3, `"max_tokens":8`, `response_format`},
	} {
		client, server := start(t, llm.Options{Model: test.model}, test.first, llmtest.Response{Text: "hi"})
		request := question
		request.Schema = json.RawMessage(`{}`)
		for range 2 {
			if _, err := client.Complete(t.Context(), request); err != nil {
				t.Fatalf("%s: %v", test.model, err)
			}
		}
		if sent := server.Requests(); len(sent) != test.requests {
			t.Errorf("%s: %d requests", test.model, len(sent))
		} else {
			expectBody(t, sent[len(sent)-1], test.present, test.absent)
		}
	}
}

func TestAPromptThatWouldBeCutIsNotSent(t *testing.T) {
	client, server := start(t, llm.Options{ContextTokens: 1})
	if _, err := client.Complete(t.Context(), question); !errors.Is(err, llm.ErrTooLong) || len(server.Requests()) > 0 {
		t.Errorf("got %v", err)
	}
}

func TestTimeOutAndCancelAreToldApart(t *testing.T) {
	client, _ := start(t, llm.Options{Timeout: 50 * time.Millisecond}, llmtest.Response{Wait: make(chan struct{})})
	if _, err := client.Complete(t.Context(), question); !errors.Is(err, llm.ErrTimeout) {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := client.Complete(ctx, question); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestSlowQuestionsLeaveRoomForTheJudge(t *testing.T) {
	client, server := start(t, llm.Options{Concurrency: 3})
	arrived, finish, done := make(chan struct{}, 5), make(chan struct{}), make(chan error)
	server.Respond(func(request llmtest.Request) llmtest.Response {
		if !strings.Contains(request.Prompt(), "hello") {
			return llmtest.Response{Text: "read"}
		}
		arrived <- struct{}{}
		return llmtest.Response{Text: "hi", Wait: finish}
	})
	for range cap(arrived) {
		go func() {
			_, err := client.Complete(t.Context(), question)
			done <- err
		}()
	}
	<-arrived
	<-arrived
	if _, err := client.Complete(t.Context(), llm.Request{Purpose: llm.PurposeJudge}); err != nil || len(arrived) > 0 {
		t.Errorf("got %v, with %d questions over the limit", err, len(arrived))
	}
	close(finish)
	for range cap(arrived) {
		if err := <-done; err != nil {
			t.Error(err)
		}
	}
}

func TestQuestionsCannotSpendTheJudgesBudget(t *testing.T) {
	client, _ := start(t, llm.Options{CallsPerMinute: 4}, llmtest.Response{Text: "hi"})
	verdict := llm.Request{Purpose: llm.PurposeJudge}
	for i, step := range []struct {
		request llm.Request
		want    error
	}{{question, nil}, {question, nil}, {question, nil}, {question, llm.ErrBudget}, {verdict, nil}, {verdict, llm.ErrBudget}} {
		if _, err := client.Complete(t.Context(), step.request); !errors.Is(err, step.want) {
			t.Errorf("call %d: got %v, want %v", i, err, step.want)
		}
	}
}

func TestBadAddressesAreNamedWithoutTheirPasswords(t *testing.T) {
	hangsUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangsUp.Close()
	host := hangsUp.Listener.Addr().String()
	for _, url := range []string{"", "me:hunter2@" + host, "http://" + host + "/v1?key=hunter2", "http://me:hunter2@" + host} {
		client, err := llm.New(llm.Options{URL: url, Model: "m"})
		if err == nil {
			_, err = client.Complete(t.Context(), question)
		}
		if err == nil || !strings.Contains(err.Error(), "--llm-url") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}
