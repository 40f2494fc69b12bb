// Package opinion is the judge's third layer: it asks a language model about
// code that cannot be analysed, and remembers the answers.
//
// The model sees no comment and no literal of the client's, so there is little
// room to talk it round, and only the single word "read" counts in favour.
package opinion
