package charset

import (
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/pgjudge/pgjudge/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// skeleton is what the grammar sees of a text: its ASCII, and where other characters stand.
func skeleton(text string) string {
	return strings.Map(func(r rune) rune { return min(r, 0x80) }, text)
}

// TestDecodeSeesTheServersQuotes tries every high byte before each character that means something in SQL.
func TestDecodeSeesTheServersQuotes(t *testing.T) {
	db := pgtest.Database(t, `CREATE FUNCTION read_as(text bytea, encoding name) RETURNS text LANGUAGE plpgsql AS
		'BEGIN RETURN convert_from(text, encoding); EXCEPTION WHEN data_exception THEN RETURN NULL; END'`)
	for _, name := range slices.Sorted(maps.Keys(codecs)) {
		pairs := strings.Fields(db.Value(t, fmt.Sprintf(`
			SELECT string_agg(encode(sent, 'hex') || ':' || encode(convert_to(read, 'UTF8'), 'hex'), ' ')
			FROM generate_series(128, 255) lead, unnest('{5c, 27, 5f, 60, 7e, 41, a1, 805c, c05c}'::text[]) next,
				decode(to_hex(lead) || next || '27', 'hex') sent, read_as(sent, '%s') read`, name)))
		decoded := 0
		for _, pair := range pairs {
			sentHex, readHex, _ := strings.Cut(pair, ":")
			sent, _ := hex.DecodeString(sentHex)
			read, _ := hex.DecodeString(readHex)
			got, err := Charset(name).Decode(sent)
			if err != nil {
				continue
			}
			if decoded++; skeleton(string(got)) != skeleton(string(read)) {
				t.Errorf("%s %x: decoded as %q, but the server reads %q", name, sent, got, read)
			}
		}
		if decoded < len(pairs)/2 || decoded == 0 {
			t.Errorf("%s: only %d of %d texts were decoded", name, decoded, len(pairs))
		}
	}
}

func TestTextThatAnEncodingLacks(t *testing.T) {
	if _, err := Charset("LATIN1").Encode([]byte("東京")); err == nil {
		t.Error("a statement was encoded with loss")
	}
	if got := Charset("LATIN1").Display("é東"); got != "\xe9?" {
		t.Errorf("a message is shown as %q", got)
	}
	if _, err := Charset("JOHAB").Decode([]byte("\x88\x61")); err == nil {
		t.Error("an encoding with no decoder was read")
	}
}
