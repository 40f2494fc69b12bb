// Package integration tests the pgjudge binary from outside, with a real
// PostgreSQL and real clients. Each test starts a proxy of its own.
//
// Build tags add the tests that need more than Go and PostgreSQL: "clients"
// for the drivers of other languages and PgBouncer, "model" for a real model.
package integration
