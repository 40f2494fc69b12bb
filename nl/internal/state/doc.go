// Package state keeps on disk what must outlive the process: each user's
// notes, and the SQL behind ask(). Every file carries a format version and is
// replaced whole, so a crash in mid-write leaves the one before it.
package state
