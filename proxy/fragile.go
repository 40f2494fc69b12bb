package proxy

import (
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgjudge/pgjudge/judge"
)

// fragility says why a portal's clearance would not survive another statement.
// SQL's FETCH can run a portal too, so checking at Execute would not be enough:
// the proxy closes the portal instead.
type fragility uint8

const (
	// sessionBound portals were judged by the search path, role or prepared
	// statements of the moment, and look them up again when they run.
	sessionBound fragility = iota

	// approvedWrite portals must run as they were shown: nothing may first change
	// what their names mean, and only an Execute checks their row count.
	approvedWrite
)

// maxFragile bounds the list, which does not hear of portals that end with their transaction.
const maxFragile = 1000

// noteFragile records what a portal that is about to be bound depends on.
func (s *session) noteFragile(portal []byte, v *judge.Verdict, run *execution) {
	switch {
	case run != nil && run.approved:
		s.fragile[string(portal)] = approvedWrite
	case v.PerSession:
		s.fragile[string(portal)] = sessionBound
	case len(portal) == 0: // a named one is not replaced: its Bind fails
		delete(s.fragile, "")
	}
}

// closeFragileBefore runs before a statement with verdict v does.
func (s *session) closeFragileBefore(v *judge.Verdict) error {
	keepsSession := v.Kind == judge.Read && len(v.Settings) == 0 && len(s.fragile) < maxFragile
	return s.closeFragile(func(_ string, why fragility) bool { return keepsSession && why == sessionBound })
}

// closeFragile closes the fragile portals, but for those that spare picks. It may be nil.
func (s *session) closeFragile(spare func(name string, why fragility) bool) error {
	if len(s.fragile) == 0 {
		return nil
	}
	for name, why := range s.fragile {
		if spare != nil && spare(name, why) {
			continue
		}
		delete(s.fragile, name)
		r := &request{quiet: true, target: portalTarget, name: name}
		if err := s.sendNew(r, &pgproto3.Close{ObjectType: 'P', Name: name}); err != nil {
			return err
		}
	}
	return nil
}
