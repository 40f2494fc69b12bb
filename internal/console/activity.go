package console

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
)

const defaultActivityLimit = 200

// exactFilters are the fields of an audit record that a query can select by.
var exactFilters = []string{"user", "database", "verdict", "action", "approval"}

func (c *Console) activity(w http.ResponseWriter, r *http.Request) {
	query, limit := r.URL.Query(), defaultActivityLimit
	if query.Has("limit") {
		var err error
		if limit, err = strconv.Atoi(query.Get("limit")); err != nil || limit < 1 {
			fail(w, http.StatusBadRequest, "limit must be a number above zero")
			return
		}
	}
	search := strings.ToLower(query.Get("q"))
	matches := func(line json.RawMessage) bool {
		var record map[string]any
		if json.Unmarshal(line, &record) != nil {
			return false
		}
		field := func(name string) string {
			text, _ := record[name].(string)
			return text
		}
		for _, name := range exactFilters {
			if wanted := query.Get(name); wanted != "" && wanted != field(name) {
				return false
			}
		}
		return strings.Contains(strings.ToLower(field("sql")+"\n"+field("reason")+"\n"+field("approver")), search)
	}
	records := []json.RawMessage{}
	for _, line := range c.options.Audit.Recent() {
		if len(records) < limit && matches(line) {
			records = append(records, line)
		}
	}
	reply(w, http.StatusOK, records)
}
