// Package proxy runs clients' connections, and decides what to do with each
// verdict: forward the statement, refuse it, or hold it for a person.
//
// A connection is a session with two goroutines. The front one reads the
// client's messages, has them judged and writes to the server (front.go). The
// reply one relays the server's bytes (replies.go), and alone writes to the
// client. They meet in the ledger (ledger.go), which lists the requests that
// the server has yet to answer, and what its answers have established.
//
// Three ideas keep the proxy indistinguishable from a read-only server:
//
//   - A refusal is a statement that is sure to fail, sent in the refused one's
//     place, whose error is reworded on its way back. The server itself then
//     aborts the transaction and skips to Sync (refusal.go).
//   - What the proxy believes of prepared statements and portals changes only
//     when the server confirms it (names.go).
//   - The front goroutine may wait at any message, for a model, a person or the
//     server, and still notices a cancel or a hang-up (wait.go).
//
// A connection begins in greet.go, and the life of a statement is in
// statement.go. docs/design.md has the whole path.
package proxy
