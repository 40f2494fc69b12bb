// Package cache is a least-recently-used cache that is bounded in bytes, and
// that runs one computation for a key however many callers want it at once.
// Failures are never stored.
package cache
