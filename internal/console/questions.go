package console

import (
	"fmt"
	"net/http"
)

type answerHandler func(http.ResponseWriter, *http.Request, *answer)

func (c *Console) withAnswer(next answerHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for _, a := range c.options.Answers.all() {
			if a.ID == r.PathValue("id") {
				next(w, r, a)
				return
			}
		}
		fail(w, http.StatusNotFound, "that answer is no longer kept")
	}
}

func (c *Console) questions(w http.ResponseWriter, _ *http.Request) {
	summaries := []summary{}
	for _, a := range c.options.Answers.all() {
		summaries = append(summaries, a.summary)
	}
	reply(w, http.StatusOK, summaries)
}

func (*Console) question(w http.ResponseWriter, _ *http.Request, a *answer) {
	reply(w, http.StatusOK, a)
}

func (c *Console) keep(w http.ResponseWriter, r *http.Request, a *answer) {
	if a.Example.SQL == "" {
		fail(w, http.StatusConflict, "only a query that answers one question can be kept")
		return
	}
	if err := c.options.Keep(a.Example.Question, a.Example.SQL); err != nil {
		fail(w, http.StatusConflict, err.Error())
		return
	}
	c.options.Logger.Info("an answer was kept as a verified example", "approver", approver(r))
	reply(w, http.StatusOK, a.Example)
}

func download(extension, mediaType string, render func(*answer) []byte) answerHandler {
	return func(w http.ResponseWriter, _ *http.Request, a *answer) {
		w.Header().Set("Content-Type", mediaType+"; charset=utf-8")
		w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="answer-%s.%s"`, a.Time.Format("20060102-150405"), extension))
		_, _ = w.Write(render(a)) // Fails only if the caller has gone.
	}
}
