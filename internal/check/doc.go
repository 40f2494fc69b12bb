// Package check judges a psql script step by step without running it, as the
// proxy would if a client sent it, and prints the verdicts.
package check
