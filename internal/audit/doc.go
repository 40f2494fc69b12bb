// Package audit writes a line of JSON for each statement, and remembers the
// latest records for the console. docs/audit.md describes the format.
//
// [Log.Record] is on the path of every statement and never fails it. [Log.Commit]
// is for approvals: the record is on disk when it returns, or the caller must
// not let the write run.
package audit
