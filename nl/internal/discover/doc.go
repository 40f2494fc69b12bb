// Package discover chooses what a prompt says about the database: which
// tables, in how much detail, and which hints and code. All that it returns has
// been checked against the names that the asker may not read.
package discover
