package sqltext

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	pg_query "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"
)

func TestLongListsOfLiteralsAreAbridged(t *testing.T) {
	for _, p := range []pattern{
		{"SELECT 1 WHERE a NOT IN (0", ", -1, 3000000000, 1.5", ")", ""},
		{"SELECT 1 WHERE (a, b) in /**/ ((0, '')", ", (1, E'\\'') -- x\n", ")", ""},
		{"SELECT ARRAY['é'::uuid", ", 'é'::uuid, NULL, DATE '2020-01-01'", "]", ""},
		{"INSERT INTO t VALUES (0, '')", ", (1, $$a$$), (DEFAULT, true)", " RETURNING f()", ""},
		{"SELECT f(a) WHERE a IN (0", ", 1", ", g(), 2)", ""},
	} {
		sql := p.times(2000)
		short, ok := abridge(sql)
		if tokens, _ := measure(short); !ok || tokens > 10*manyItems || len(short) != len(sql) {
			t.Errorf("%v: %d tokens are left", p, tokens)
		}
		checkAbridged(t, sql)
	}
}

func TestOtherListsStayWhole(t *testing.T) {
	for _, p := range []pattern{
		{"SELECT 0", ", 1", "", ""},
		{"SELECT ROW(0", ", 1", ")", ""},
		{"SELECT 1 IN (SELECT 0", ", 1", ")", ""},
		{"SELECT 1 IN (0", ", $1", ")", ""},
		{"SELECT 1 IN (0", ", f(1)", ")", ""},
		{"SELECT 1 IN (0", ", a", ")", ""},
		{"SELECT 1 IN (0", ", 1or", ")", ""},
		{"VALUES (0", ", 1", ")", ""},
		{"SELECT s.in(0", ", 1", ")", ""},
		{"SELECT s . /**/ IN (0", ", 1", ")", ""},
		{"SELECT (s).array[0", ", 1", "]", ""},
		{"SELECT 'IN (0", ", 1", ")'", ""},
	} {
		if _, ok := abridge(p.times(500)); ok {
			t.Errorf("%v was abridged", p)
		}
	}
}

func TestEachWidthOfIntegerOutlastsAbridging(t *testing.T) {
	ids := strings.Repeat("7, ", manyItems)
	short, _ := abridge("SELECT 1 IN (" + ids + "2147483647, 2147483648, " + ids + "9223372036854775808, 000000000000007, " + ids + "7)")
	if got, want := strings.Join(strings.Fields(short), ""), "SELECT1IN("+strings.Repeat("7,", keptItems+1)+"2147483648,9223372036854775808)"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestErrorAfterAnAbridgedListKeepsItsPosition(t *testing.T) {
	sql := pattern{"SELECT 1 IN (''", ", '東京'", "))", ""}.times(500)
	_, _, err := ParseAbridged(t.Context(), sql)
	if got, ok := errors.AsType[*Error](err); !ok || got.Position != utf8.RuneCountInString(sql) {
		t.Errorf("got %#v", err)
	}
}

func TestAbridgingLosesNoNameAndNoKindOfNode(t *testing.T) {
	items := []string{
		"1", "-2", "+3.5", "'a'", "'it''s, )'", `E'\', f(), \''`, "$q$,$q$", "'a'\n'b'", "NULL", "1::d", "1::e", "'x'::d", "1 - 1",
		"(1, 2)", "(1::d, 'a')", "date 'x'", "date", "f(1)", "(SELECT 1)", "1 /* , */", "1 -- ,\n", "x'1f'", "1e5", "a", "1::d[]", "1::d(2)",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		frame := []string{"SELECT a IN (%s), z()", "SELECT ARRAY[%s]::z", "SELECT FROM (VALUES %s) v, z"}[random.IntN(3)]
		random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
		list := slices.Repeat([]string{"0"}, manyItems+2)
		for range 12 {
			list = append(list, items[random.IntN(4)])
		}
		text := strings.Join(list, ",")
		if strings.Contains(frame, "VALUES") {
			text = "(" + strings.Join(list, "),(") + ")"
		}
		checkAbridged(t, fmt.Sprintf(frame, text))
	}
}

func checkAbridged(t *testing.T, sql string) {
	t.Helper()
	meaning := func(tree *pg_query.ParseResult) map[string]bool {
		found := map[string]bool{}
		Walk(tree, func(message proto.Message) bool {
			switch m := message.(type) {
			case *pg_query.A_Const:
				found[fmt.Sprintf("constant %T", m.GetVal())] = true
				return false
			case *pg_query.String:
				found[m.GetSval()] = true
			case *pg_query.FuncCall:
				found[fmt.Sprint("call at ", m.GetLocation())] = true
			}
			found[fmt.Sprintf("%T", message)] = true
			return true
		})
		return found
	}
	if blanked, _ := abridge(sql); !proto.Equal(withoutValues(mustParse(t, Shorten(sql))), withoutValues(mustParse(t, blanked))) {
		t.Errorf("%.200s: shortening gives another tree than abridging", sql)
	}
	short, _, err := ParseAbridged(t.Context(), sql)
	if want := meaning(mustParse(t, sql)); err != nil || !maps.Equal(meaning(short), want) {
		t.Errorf("%.200s: got %v (%v), want %v", sql, meaning(short), err, want)
	}
}
