package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
)

// Size is a number of bytes, written as 1048576, 1MB or 1 MiB. As in
// PostgreSQL's own settings, every unit is a power of 1024.
type Size int64

var sizeUnits = map[string]int64{
	"": 1, "b": 1,
	"k": 1 << 10, "kb": 1 << 10, "kib": 1 << 10,
	"m": 1 << 20, "mb": 1 << 20, "mib": 1 << 20,
	"g": 1 << 30, "gb": 1 << 30, "gib": 1 << 30,
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	written := strings.TrimSpace(string(text))
	digits := strings.TrimRightFunc(written, unicode.IsLetter)
	unit, known := sizeUnits[strings.ToLower(written[len(digits):])]
	count, err := strconv.ParseInt(strings.TrimSpace(digits), 10, 64)
	if !known || err != nil || count < 0 || count > math.MaxInt64/unit {
		return fmt.Errorf("%q is not a size; write it like 64MiB", written)
	}
	*s = Size(count * unit)
	return nil
}
