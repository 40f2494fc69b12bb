// Package understand makes the first model call, which sorts a question into
// its kind and takes it apart. The prompt holds names and the operator's own
// words, but no comment or value from the database, so nothing planted there
// can turn a question into a change.
package understand
