//go:build !linux

package main

func shortenTimeSlice() {}
