// Package eval measures how often questions get the right answer. It reads
// cases as JSON Lines, has an [Answerer] turn each into SQL, runs that beside
// the gold SQL, and compares the results.
package eval
