package approval

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/pgjudge/pgjudge/internal/audit"
)

// Decision ends a request.
type Decision struct {
	Action   audit.Action // approved, denied, expired or withdrawn
	Approver string
	Comment  string
}

// Ledger keeps requests, and lets exactly one decision end each.
type Ledger interface {
	// Hold adds a request, unless its user has limit of them pending. The
	// channel gives its decision, or is closed if the ledger loses track of it.
	Hold(ctx context.Context, request *Request, limit int) (<-chan Decision, error)

	// Settle ends a request, or returns ErrUnknown or a *SettledError.
	Settle(ctx context.Context, id string, decision Decision) error

	// Pending lists the requests that await a decision, oldest first.
	Pending(ctx context.Context) ([]*Request, error)
}

// The errors of a Ledger.
var (
	ErrTooMany = errors.New("too many pending requests")
	ErrUnknown = errors.New("there is no such request")
)

// SettledError reports that an earlier decision stands.
type SettledError struct{ Decision }

func (e *SettledError) Error() string {
	text := "the request was already " + string(e.Action)
	if e.Action == audit.Expired {
		text = "the request has expired"
	}
	if e.Approver != "" {
		text += " by " + e.Approver
	}
	return text
}

// settledKept is how many ended requests memory can tell from unknown ones.
const settledKept = 10_000

// memory is the Ledger of a process that has no store.
type memory struct {
	mu      sync.Mutex
	pending []waiter
	settled *simplelru.LRU[string, Decision]
}

type waiter struct {
	request *Request
	decided chan Decision
}

func newMemory() *memory {
	settled, _ := simplelru.NewLRU[string, Decision](settledKept, nil) // Fails only on a size below 1.
	return &memory{settled: settled}
}

func (m *memory) Hold(_ context.Context, request *Request, limit int) (<-chan Decision, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, other := range m.pending {
		if other.request.User == request.User {
			limit--
		}
	}
	if limit <= 0 {
		return nil, ErrTooMany
	}
	decided := make(chan Decision, 1)
	m.pending = append(m.pending, waiter{request, decided})
	return decided, nil
}

func (m *memory) Settle(_ context.Context, id string, decision Decision) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if earlier, found := m.settled.Peek(id); found {
		return &SettledError{earlier}
	}
	i := slices.IndexFunc(m.pending, func(w waiter) bool { return w.request.ID == id })
	if i < 0 {
		return ErrUnknown
	}
	m.pending[i].decided <- decision
	m.pending = slices.Delete(m.pending, i, i+1)
	m.settled.Add(id, decision)
	return nil
}

func (m *memory) Pending(context.Context) ([]*Request, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	requests := make([]*Request, len(m.pending))
	for i, w := range m.pending {
		requests[i] = w.request
	}
	return requests, nil
}
