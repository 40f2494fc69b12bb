// Package facts is the judge's common language: what a piece of code does by
// itself, and which objects it names.
//
// Three readers produce facts: syntax from SQL text, with plpgsql's help for
// procedural bodies, and nodetree from the expressions that the server stores.
// Package reach follows the names through the catalog.
package facts
