// Package nodetree reads pg_node_tree, the form in which the server stores
// views, policies, checks, defaults and BEGIN ATOMIC bodies.
//
// It is better evidence than their SQL. Every name is already an OID, implicit
// casts are spelt out, the server's grammar may be newer than ours, and reading
// it takes no lock on the relation, where pg_get_viewdef waits for a migration.
// The price is a format that the manual does not promise. Only its general
// shape and a few field names are relied on, and tests check them on each
// supported version.
package nodetree
