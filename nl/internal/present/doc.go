// Package present shapes an answer for the person who reads it: text as rows,
// a default limit, a chart beside the rows, and what to try when there are none.
// It calls no model.
package present
