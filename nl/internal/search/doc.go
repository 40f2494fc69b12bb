// Package search matches the words of a question with names and short texts.
// It is lexical and in memory, so it needs no second model and no service.
package search
