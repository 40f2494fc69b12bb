// Package reach is the judge's second layer: it follows the facts of a
// statement through the catalog, to everything that the statement can run.
//
// The catalog is one graph, and the outcome is the worst node reached. The walk
// is breadth first, so the chain that it reports is a shortest one, and a cycle
// needs no care. A name leads to every object that it could mean, unless the
// search path and the role are known.
//
// Start at [Walk], and then at walk.follow. Nearly every method takes the same
// two arguments: at, the chain that led there, from which a reason is told, and
// s, the scope, which is what is known there of the search path and the role.
package reach
