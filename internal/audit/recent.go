package audit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
)

const (
	ringSize = 500

	// maxRecentLine bounds the rings' memory. A longer record is remembered
	// with its text cut to recentSQL bytes.
	maxRecentLine = 8 << 10
	recentSQL     = 1 << 10
)

// ring holds the latest lines, and reuses their memory.
type ring struct {
	slots [ringSize]slot
	next  int
}

type slot struct {
	order uint64 // zero in a slot that was never used
	line  []byte
}

func (r *ring) add(order uint64, line []byte) {
	slot := &r.slots[r.next]
	slot.order, slot.line = order, append(slot.line[:0], line...)
	r.next = (r.next + 1) % ringSize
}

// Recent returns this process's latest records, newest first. Those that were
// simply forwarded are counted apart, so a flood of reads hides no refusal.
func (l *Log) Recent() []json.RawMessage {
	if l == nil {
		return nil
	}
	var slots []slot
	l.mu.Lock()
	for _, used := range slices.Concat(l.routine.slots[:], l.notable.slots[:]) {
		if used.order != 0 {
			slots = append(slots, slot{used.order, bytes.Clone(used.line)})
		}
	}
	l.mu.Unlock()

	slices.SortFunc(slots, func(a, b slot) int { return cmp.Compare(b.order, a.order) })
	records := make([]json.RawMessage, len(slots))
	for i, used := range slots {
		records[i] = used.line
	}
	return records
}
