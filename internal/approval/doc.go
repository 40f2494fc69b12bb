// Package approval decides whether a write may run: by the operator's rules,
// or by holding it until a person has seen its preview.
//
// The proxy calls [Desk.Decide], which blocks until there is an answer. The
// console calls [Desk.Pending] and [Desk.Settle]. They meet in a [Ledger], which
// is this process's memory or a database that replicas share. Every way out of
// Decide is audited, and only a recorded approval returns a [Grant].
package approval
