package catalog

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/pgjudge/pgjudge/internal/base/charset"
)

// row is read from left to right: each method consumes a column, and takes NULL for the zero value.
type row [][]byte

func (r *row) text() string {
	value := (*r)[0]
	*r = (*r)[1:]
	return string(value)
}

func (r *row) decode(stored charset.Charset) {
	for i, value := range *r {
		(*r)[i] = stored.DecodeStored(value)
	}
}

func (r *row) flag() bool { return r.text() == "t" }

func (r *row) char() byte { return (r.text() + "\x00")[0] }

func (r *row) oid() uint32 { return toOID(r.text()) }

// oids reads an oid[] or an oidvector.
func (r *row) oids() (list []uint32) {
	for field := range strings.FieldsFuncSeq(r.text(), func(c rune) bool { return c < '0' || c > '9' }) {
		list = append(list, toOID(field))
	}
	return list
}

func toOID(text string) uint32 {
	n, _ := strconv.ParseUint(text, 10, 32)
	return uint32(n)
}

func (r *row) json(into any) error {
	if text := r.text(); text != "" {
		if err := json.Unmarshal([]byte(text), into); err != nil {
			return fmt.Errorf("read an array from the catalog: %w", err)
		}
	}
	return nil
}
