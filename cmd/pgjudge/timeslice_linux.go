package main

import (
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const timeSlice = 200 * time.Microsecond

// shortenTimeSlice asks to run sooner after a wake-up, and for less long. The
// process's share of the processor stays the same, so it takes no privilege.
// Linux before 6.12 ignores it. Later threads inherit it.
func shortenTimeSlice() {
	threads, _ := os.ReadDir("/proc/self/task") // any failure here costs only speed
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		if attr, err := unix.SchedGetAttr(id, 0); err == nil && attr.Policy == unix.SCHED_NORMAL {
			attr.Runtime = uint64(timeSlice)
			_ = unix.SchedSetAttr(id, attr, 0)
		}
	}
}
