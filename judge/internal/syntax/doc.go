// Package syntax is the judge's first layer: it turns SQL text into facts,
// with no catalog.
//
// A few statement kinds are known to be reads or session statements, and every
// other kind is a write. Below the statement, every node of the tree is visited
// by reflection, so a call is found in a position that nobody thought of.
//
// The visitor takes the tree apart as it goes: a handler that has accounted for
// a child sets it to nil, and whatever is left gets the general, more cautious
// treatment. A tree can therefore be read only once.
package syntax
