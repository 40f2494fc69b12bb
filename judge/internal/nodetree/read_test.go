package nodetree

import (
	"reflect"
	"testing"

	"github.com/pgjudge/pgjudge/judge/internal/facts"
)

// The judge's own tests read real trees. These are the cases that a test server cannot give.

func TestConstantsOfEitherByteOrder(t *testing.T) {
	want := []facts.Arg{{Kind: facts.Constant, Text: "é"}, {Kind: facts.RelationOID, Number: 16385}}
	for _, bytes := range [][2]string{{"24 0 0 0 -61 -87", "1 64 0 0 0 0 0 0"}, {"0 0 0 6 195 169", "0 0 0 0 0 0 64 1"}} {
		got, err := Read(`{FUNCEXPR :funcid 7 :args ({CONST :consttype 25 :constvalue 6 [ ` + bytes[0] + ` ]}
			{CONST :consttype 2205 :constvalue 4 [ ` + bytes[1] + ` ]})}`)
		if err != nil || !reflect.DeepEqual(got.Calls[0].Args, want) {
			t.Errorf("%q: got %+v, %v", bytes, got, err)
		}
	}
}

func TestNamesCannotPassForFields(t *testing.T) {
	got, err := Read(`{TARGETENTRY :resname :funcid :resno 1 :alias \}\ :funcid\ 9 :expr {FUNCEXPR :funcid 7}}`)
	if err != nil || len(got.Calls) != 1 || got.Calls[0].OID != 7 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAnotherFormatIsAnError(t *testing.T) {
	for _, text := range []string{"{QUERY :a", "{QUERY 1}", "({A}", "{A} {B}", `{A :b \`} {
		if _, err := Read(text); err == nil {
			t.Errorf("%q was read", text)
		}
	}
	if _, _, err := ReadView("({QUERY :ranges <>})"); err == nil {
		t.Error("a query with no range table was read")
	}
}
