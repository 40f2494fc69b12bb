package main

import (
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestShortTimeSliceKeepsTheOperatorsPriority(t *testing.T) {
	runtime.LockOSThread() // for good, so that the thread ends with the test
	const nice = 19
	if err := unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), nice); err != nil {
		t.Fatal(err)
	}
	shortenTimeSlice()
	attr, err := unix.SchedGetAttr(0, 0)
	if err != nil || attr.Policy != unix.SCHED_NORMAL || attr.Runtime == 0 {
		t.Skip("this system has no time slice to choose")
	}
	if attr.Runtime != uint64(timeSlice) || attr.Nice != nice {
		t.Errorf("got a slice of %d ns at nice %d", attr.Runtime, attr.Nice)
	}
}
