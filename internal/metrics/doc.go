// Package metrics counts what the proxy does, for Prometheus. No label holds a
// user's name or text, so the page needs no token. docs/audit.md lists the series.
package metrics
