// Package pgtest gives tests a real PostgreSQL.
//
// A package's TestMain calls [Main]. Each test then takes a [Database] of its
// own on one shared server, which starts at the first need. Roles belong to the
// server, so a test that makes one gives it a name of its own. A test that needs
// other settings, login rules or a restart calls [Start].
//
// PGBIN chooses the server's version. A test that cannot get PostgreSQL fails.
package pgtest
