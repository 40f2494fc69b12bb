package config

import (
	"errors"
	"fmt"
	"strings"
)

// KeyError is a setting whose value cannot work. Load adds where it was set.
type KeyError struct {
	Path    []string // as in the file: {"llm", "timeout"}, or {"approvals", "rules", "0"} for a list's item
	Problem string   // the cause and the fix
}

func (e *KeyError) Error() string { return strings.Join(e.Path, ".") + ": " + e.Problem }

// invalid returns a *KeyError for a dotted key.
func invalid(key, format string, args ...any) error {
	return &KeyError{Path: strings.Split(key, "."), Problem: fmt.Sprintf(format, args...)}
}

// under moves a *KeyError's path below a section.
func under(err error, section ...string) error {
	if bad, ok := errors.AsType[*KeyError](err); ok {
		return &KeyError{Path: append(section, bad.Path...), Problem: bad.Problem}
	}
	return err
}
