// Package write makes the second model call: SQL for a question about data, or
// words for one about the database itself. It also asks for summaries of rows.
//
// What stays the same between questions (rules, the business, the schema) is
// the system message, and the rest follows it, so that servers can cache the
// prefix. A prompt that would not fit loses its least useful hints first.
package write
