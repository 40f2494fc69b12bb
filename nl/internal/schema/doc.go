// Package schema reads from the catalog what one role may read, and knows
// which names that role may not. Everything that a prompt says about the
// database comes from a [Schema], or passes [Schema.Permits] first.
//
// Reads go through the asker's own connection. A [Session] is read for every
// question, and its stamp says whether a Schema read earlier still holds.
package schema
