// Package values finds how the data spells what a question names, so that the
// model need not guess. It reads through the asker's connection, never touches
// a secret column, and shares nothing between connections that a row-security
// policy or a view might show to one and not to another.
package values
