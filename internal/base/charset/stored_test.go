package charset

import (
	"strings"
	"testing"

	"github.com/pgjudge/pgjudge/internal/pgtest"
)

// A name that the judge read otherwise than the server does would be one that it never follows.
func TestStoredBytesAreReadAsTheServerConvertsThem(t *testing.T) {
	db := pgtest.Database(t, `CREATE FUNCTION converted(b int, encoding name) RETURNS text LANGUAGE plpgsql AS $$BEGIN
		RETURN convert_from(set_byte(' ', 0, b), encoding); EXCEPTION WHEN untranslatable_character THEN RETURN ''; END$$`)
	compared := 0
	for name := range codecs {
		if !Charset(name).HasGaps() {
			continue
		}
		seen := map[string]bool{}
		converted := db.Value(t, "SELECT string_agg(converted(b, '"+name+"'), ',' ORDER BY b) FROM generate_series(128, 255) b")
		for i, want := range strings.Split(converted, ",") {
			b := byte(0x80 + i)
			got := string(Charset(name).DecodeStored([]byte{b}))
			if want != "" {
				if compared++; got != want {
					t.Errorf("%s %#x: got %+q, want %+q", name, b, got, want)
				}
			}
			if seen[got] {
				t.Errorf("%s %#x: another byte is %+q too", name, b, got)
			}
			seen[got] = true
		}
	}
	if compared < 1000 {
		t.Errorf("only %d bytes were compared", compared)
	}
}
