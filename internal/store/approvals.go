package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/pgjudge/pgjudge/internal/approval"
	"github.com/pgjudge/pgjudge/internal/audit"
)

// A shared lock can be had only when no replica holds that number.
const (
	holderGone = "pg_try_advisory_xact_lock_shared(holder)"
	isPending  = "action IS NULL AND expires > now() AND NOT " + holderGone
)

// Hold implements approval.Ledger.
func (s *Store) Hold(ctx context.Context, request *approval.Request, limit int) (<-chan approval.Decision, error) {
	// The waiter comes first, or a quick decision might find nobody.
	decided := make(chan approval.Decision, 1)
	s.mu.Lock()
	holder := s.holder
	s.waiters[request.ID] = decided
	s.mu.Unlock()

	err := s.call(ctx, func(ctx context.Context) error {
		return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock($1, hashtext($2))", userLock, request.User); err != nil {
				return err
			}
			// The store's clock decides expiry, so the replicas' need not agree.
			tag, err := tx.Exec(ctx, `
				INSERT INTO pgjudge.approvals (id, user_name, holder, expires, request)
				SELECT $1, $2, $3, now() + $4::interval, $5
				WHERE (SELECT count(*) FROM pgjudge.approvals WHERE user_name = $2 AND `+isPending+`) < $6`,
				request.ID, request.User, holder, request.Expires.Sub(request.Created), request, limit)
			if err == nil && tag.RowsAffected() == 0 {
				return approval.ErrTooMany
			}
			return err
		})
	})
	if err != nil {
		s.takeWaiter(request.ID)
		return nil, err
	}
	return decided, nil
}

// Settle implements approval.Ledger.
func (s *Store) Settle(ctx context.Context, id string, decision approval.Decision) error {
	byHolder := decision.Action == audit.Expired || decision.Action == audit.Withdrawn
	if byHolder {
		s.takeWaiter(id)
	}
	return s.call(ctx, func(ctx context.Context) error {
		tag, err := s.pool.Exec(ctx, `
			WITH settled AS (
				UPDATE pgjudge.approvals SET action = $2, approver = $3, comment = $4, request = NULL
				WHERE id = $1 AND CASE WHEN $5 THEN action IS NULL ELSE `+isPending+` END
				RETURNING id)
			SELECT pg_notify($6, id) FROM settled`,
			id, decision.Action, decision.Approver, decision.Comment, byHolder, decisionChannel)
		if err != nil || tag.RowsAffected() == 1 {
			return err
		}
		var earlier approval.SettledError
		err = s.pool.QueryRow(ctx, `
			SELECT coalesce(action, CASE WHEN expires > now() THEN 'withdrawn' ELSE 'expired' END), approver, comment
			FROM pgjudge.approvals WHERE id = $1`, id).Scan(&earlier.Action, &earlier.Approver, &earlier.Comment)
		if errors.Is(err, pgx.ErrNoRows) {
			return approval.ErrUnknown
		} else if err != nil {
			return err
		}
		return &earlier
	})
}

// Pending implements approval.Ledger.
func (s *Store) Pending(ctx context.Context) ([]*approval.Request, error) {
	return column[*approval.Request](ctx, s, "SELECT request FROM pgjudge.approvals WHERE "+isPending+" ORDER BY created")
}

// OnAbandoned names who is told of a request whose replica has gone. Of all the
// replicas that are left, one is.
func (s *Store) OnAbandoned(report func(*approval.Request)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onAbandoned = report
}

func (s *Store) takeWaiter(id string) chan approval.Decision {
	s.mu.Lock()
	defer s.mu.Unlock()
	decided := s.waiters[id]
	delete(s.waiters, id)
	return decided
}

// deliver wakes the client that waits for a request, if it is this replica's.
// Any login can send a notification, so only the table is believed.
func (s *Store) deliver(ctx context.Context, session *pgx.Conn, id string) error {
	s.mu.Lock()
	_, ours := s.waiters[id]
	s.mu.Unlock()
	if !ours {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var decision approval.Decision
	err := session.QueryRow(ctx, "SELECT action, approver, comment FROM pgjudge.approvals WHERE id = $1 AND action IS NOT NULL", id).
		Scan(&decision.Action, &decision.Approver, &decision.Comment)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	if decided := s.takeWaiter(id); decided != nil {
		decided <- decision
	}
	return nil
}

// sweep ends the requests of replicas that have gone, and those that a failed
// call left behind long after their expiry.
func (s *Store) sweep(ctx context.Context) error {
	abandoned, err := column[*approval.Request](ctx, s, `
		WITH abandoned AS MATERIALIZED (
			SELECT id, request FROM pgjudge.approvals
			WHERE action IS NULL AND (`+holderGone+` OR expires < now() - interval '1 hour')
			FOR UPDATE SKIP LOCKED)
		UPDATE pgjudge.approvals a SET action = 'withdrawn', request = NULL
		FROM abandoned WHERE a.id = abandoned.id
		RETURNING abandoned.request`)
	s.mu.Lock()
	report := s.onAbandoned
	s.mu.Unlock()
	for _, request := range abandoned {
		if report != nil && request != nil {
			report(request)
		}
	}
	return err
}
