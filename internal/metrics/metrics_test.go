package metrics

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/pgjudge/pgjudge/judge"
)

func exercise(m *Metrics) {
	m.Verdict(judge.Write, judge.LayerCatalog)
	m.ConnectionOpened()
	m.ConnectionOpened()
	m.ConnectionClosed()
	m.Failure("login")
	m.ApprovalHeld()
	m.ApprovalHeld()
	m.ApprovalEnded(time.Second)
	m.Decision("denied")
	m.ObserveModel("judge", 120, 1, time.Second, nil)
	m.ObserveModel("judge", -5, 0, time.Second, errors.New("down"))
}

func TestThePageShowsWhatWasCounted(t *testing.T) {
	exercise(nil)
	m := New()
	exercise(m)
	m.WatchCache(func() judge.Stats { return judge.Stats{Hits: 9, Misses: 2, Bytes: 64} })
	m.WatchAudit(func() uint64 { return 3 })
	m.WatchStore(func() error { return errors.New("down") })

	page := httptest.NewRecorder()
	m.Handler().ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for _, series := range []string{
		`verdicts_total{layer="catalog",verdict="write"} 1`, `verdicts_total{layer="model",verdict="read"} 0`,
		`connections 1`, `connections_total 2`, `failures_total{cause="login"} 1`,
		`approvals_pending 1`, `approvals_total{action="denied"} 1`, `approval_wait_seconds_sum 1`,
		`model_calls_total{outcome="error",purpose="judge"} 1`, `model_tokens_total{direction="prompt",purpose="judge"} 120`,
		`model_latency_seconds_count{purpose="judge"} 2`,
		`cache_hits_total 9`, `cache_misses_total 2`, `cache_bytes 64`, `audit_lost_total 3`, `store_up 0`,
	} {
		if !strings.Contains(page.Body.String(), "\npgjudge_"+series+"\n") {
			t.Errorf("the page lacks pgjudge_%s", series)
		}
	}
}
