//go:build model || bench

package integration

import (
	"io"
	"net/http"
	"regexp"
	"strconv"
	"testing"
)

// metric sums the series at addr's /metrics that match a pattern, of which there must be one.
func metric(t testing.TB, addr, pattern string) (sum float64) {
	t.Helper()
	response, err := http.Get("http://" + addr + "/metrics")
	noError(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	noError(t, err)
	series := regexp.MustCompile(`(?m)^`+pattern+` (\S+)$`).FindAllStringSubmatch(string(page), -1)
	if len(series) == 0 {
		t.Fatalf("no metric matches %s", pattern)
	}
	for _, found := range series {
		value, err := strconv.ParseFloat(found[1], 64)
		noError(t, err)
		sum += value
	}
	return sum
}
