package write

import (
	"slices"
	"strings"
	"testing"

	"github.com/pgjudge/pgjudge/internal/pgtest"
	"github.com/pgjudge/pgjudge/nl/internal/nltest"
)

func TestDrillsRunOnTheSchemaThatTheyAreMadeFrom(t *testing.T) {
	db := nltest.Open(t, pgtest.Database(t, `CREATE SCHEMA crm;
		CREATE TABLE "a

		=> b" (word text, day date);
		CREATE TABLE "user" (id int PRIMARY KEY, password text, "fullName" text, boss int REFERENCES "user");
		CREATE TABLE crm.teams (id int PRIMARY KEY, name text, opens time, founded date, lead int REFERENCES "user");
		CREATE TABLE members ("user" int REFERENCES "user", team int REFERENCES crm.teams)`).URL)
	tables := nltest.Schema(t, db, "").Tables
	turns := templates.Turns("drills", DrillsOf(tables))
	if len(turns) != 10 {
		t.Fatalf("got %q", turns)
	}
	for i := 1; i < len(turns); i += 2 {
		nltest.Rows(t, db, turns[i])
	}
	nltest.Lacks(t, strings.Join(turns, "\n"), "password", "word")

	reversed := slices.Clone(tables)
	slices.Reverse(reversed)
	if got := templates.Turns("drills", DrillsOf(reversed)); !slices.Equal(got, turns) {
		t.Errorf("in another order, got %q", got)
	}
	if got := templates.Turns("drills", DrillsOf(nil)); got != nil {
		t.Errorf("with no table, got %q", got)
	}
}
