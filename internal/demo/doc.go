// Package demo is the sample shop that `pgjudge demo` serves: a scratch
// PostgreSQL with generated rows, a knowledge file, and the welcome that says
// what to try. It does not run the proxy.
package demo
