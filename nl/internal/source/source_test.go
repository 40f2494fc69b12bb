package source

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestOnlyCodeWithoutSecretsIsRead(t *testing.T) {
	root := t.TempDir()
	for name, text := range map[string]string{
		"app/tax.py": "\r\nRATE = 0.19\r\nDB_PASSWORD = 'swordfish'\r\n", "app/.env": "A=1", "app/secrets.py": "a = 1",
		"app/database.yml": "a: 1", "app/.git/x.py": "a = 1", "app/node_modules/x.js": "a = 1", "app/binary.go": "\x00",
		"app/signing.go": "-----BEGIN PRIVATE KEY-----\nabc", "outside.py": "a = 1",
	} {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("../outside.py", filepath.Join(root, "app/link.py")); err != nil {
		t.Fatal(err)
	}
	got, err := Read(filepath.Join(root, "app"))
	if want := []Snippet{{Where: "app/tax.py:2", Text: "RATE = 0.19"}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := Read(filepath.Join(root, "missing")); err == nil {
		t.Error("a missing folder is no error")
	}
}
