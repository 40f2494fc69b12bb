package console

import (
	"slices"
	"strings"
)

const (
	maxBars   = 30
	maxSeries = 5
)

// chart tells the page how to draw an answer. Columns are given by index.
type chart struct {
	Kind   string `json:"kind"`   // figure, line, bar or scatter
	Label  int    `json:"label"`  // the x axis, or the names of the bars
	Values []int  `json:"values"` // a line, a set of bars or a figure each

	// Split, if set, is the column whose values each get a line.
	Split *int `json:"split,omitempty"`
}

// periods are the names of number and text columns that stand for times.
var periods = []string{"year", "quarter", "month", "week", "day", "date", "hour", "decade"}

// chooseChart returns nil for a result that is best read as a table.
func chooseChart(columns []column, rows [][]*string) *chart {
	var times, labels, keys, measures []int
	for i, c := range columns {
		name := strings.ToLower(c.Name)
		switch {
		case c.Kind == timeColumn || slices.Contains(periods, name):
			times = append(times, i)
		case c.Kind == textColumn:
			labels = append(labels, i)
		case name == "id" || strings.HasSuffix(name, "_id"):
			keys = append(keys, i)
		default:
			measures = append(measures, i)
		}
	}
	if len(measures) == 0 || len(rows) == 0 {
		return nil
	}
	measures = measures[:min(len(measures), maxSeries)]
	if len(rows) == 1 {
		return &chart{Kind: "figure", Values: measures}
	}
	// Rows that have keys are a listing of things, whatever dates they carry.
	for _, x := range times {
		if len(keys) == 0 && distinct(rows, x) == len(rows) {
			return &chart{Kind: "line", Label: x, Values: measures}
		}
		for _, split := range labels {
			if len(keys) == 0 && distinct(rows, split) <= maxSeries && distinct(rows, x, split) == len(rows) {
				return &chart{Kind: "line", Label: x, Values: measures[:1], Split: &split}
			}
		}
	}
	for _, label := range slices.Concat(labels, keys) {
		if len(rows) <= maxBars && distinct(rows, label) == len(rows) {
			return &chart{Kind: "bar", Label: label, Values: measures}
		}
	}
	if len(measures) >= 2 {
		return &chart{Kind: "scatter", Label: measures[0], Values: measures[1:2]}
	}
	return nil
}

// distinct counts the combinations of values in some columns.
func distinct(rows [][]*string, columns ...int) int {
	seen := map[string]bool{}
	for _, row := range rows {
		var key strings.Builder
		for _, i := range columns {
			key.WriteString(text(row[i]) + "\x00")
		}
		seen[key.String()] = true
	}
	return len(seen)
}
