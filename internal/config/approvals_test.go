package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAMistakeInApprovalsNamesItsLine(t *testing.T) {
	for section, want := range map[string]string{
		"expiry: 0s":                                      "above zero",
		"max_pending: 0":                                  "at least 1",
		"webhook: hooks.example.com/secret":               "https://",
		"rules: [{action: permit, kinds: [insert]}]":      "allow or refuse",
		"rules: [{action: allow}]":                        "every write",
		"rules: [{action: allow, kinds: [inserts]}]":      "not a kind of write",
		"rules: [{action: allow, tables: [orders]}]":      "schema.table",
		"rules: [{action: refuse, tables: [db.s.t]}]":     "too many parts",
		"rules: [{action: refuse, tables: [s. t]}]":       "schema.table",
		"rules: [{action: refuse, tables: [s.t;s]}]":      "schema.table",
		"rules: [{action: allow, over_rows: 5}]":          "max_rows",
		"rules: [{action: refuse, max_rows: 5}]":          "over_rows",
		"rules: [{action: refuse, over_rows: -1}]":        "negative",
		"rules: [{action: refuse, table: [public.t]}]":    "tables",
		"rules: [{action: allow, users: [a], kinds: []}]": "empty",
	} {
		path := filepath.Join(t.TempDir(), "pgjudge.yaml")
		if err := os.WriteFile(path, []byte("approvals:\n  "+section+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Load(Sources{File: path, Getenv: func(string) string { return "" }})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "line 2") && !strings.Contains(err.Error(), ":2") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want line 2 and %q", section, err, want)
		}
	}
}
