package understand

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pgjudge/pgjudge/nl/internal/prompt"
	"github.com/pgjudge/pgjudge/nl/internal/search"
)

// Kind is what a question is after.
type Kind string

// The kinds. Unrelated is refused like Unsafe, but models tell it from Data
// better when it has a name of its own.
const (
	Data       Kind = "data"
	DataLogic  Kind = "data_logic"
	Logic      Kind = "logic"
	Navigation Kind = "navigation"
	Guidance   Kind = "guidance"
	Greeting   Kind = "greeting"
	Change     Kind = "change"
	Unrelated  Kind = "unrelated"
	Unsafe     Kind = "unsafe"
)

// kinds holds the spellings that come back when the schema is not enforced.
var kinds = map[string]Kind{
	"data": Data, "data_logic": DataLogic, "data_with_logic": DataLogic, "logic": Logic, "navigation": Navigation,
	"guidance": Guidance, "greeting": Greeting, "change": Change, "write": Change,
	"unrelated": Unrelated, "off_topic": Unrelated, "unsafe": Unsafe,
}

// Reading is a question, taken apart.
type Reading struct {
	Kind Kind

	// Question stands alone. It is the asker's own text unless FollowUp is set.
	Question string
	FollowUp bool

	// AskBack is set when the question cannot be answered without a reply to it.
	AskBack string

	Terms  []string // with the metrics, dimensions and filters
	Tables []string // unverified: table, or table.column
	Values []string

	Range, Grain, Zone string
	Wants              Wants
}

// Wants is what the asker said about the answer's shape.
type Wants struct{ Trend, Ranking, All, Chart, Summary bool }

const (
	// Below doubtful, the model's own question is put to the asker. Below lost,
	// one is put even if the model offered none.
	doubtful = 0.7
	lost     = 0.3
)

// merge adds a model's reply to what the wording alone showed. A reply that is
// not understood adds nothing, so the question is queried.
func (r *Reading) merge(reply string, in Input) {
	object := prompt.FindObject(reply, "kind", "type")
	if object == nil {
		object = prompt.Object{"kind": reply, "follow_up": in.AskedBack != ""}
		if writeStatement.MatchString(reply) && changeRequest.MatchString(in.Question) {
			r.Kind = Change
		}
	}
	if kind, known := kinds[strings.Join(search.Split(object.Text("kind", "type")), "_")]; known {
		r.Kind = kind
	}
	r.FollowUp = r.FollowUp || object.Flag("follow_up") || in.AskedBack != "" && object["follow_up"] == nil
	if rewritten := object.Text("question"); r.FollowUp && len(in.Earlier) > 0 && rewritten != "" {
		r.Question = search.Clip(rewritten, 1000)
	}
	r.Terms = slices.Concat(object.List("terms"), object.List("metrics"), object.List("dimensions"), object.List("filters"))
	r.Tables, r.Values = object.List("tables"), mentioned(object.List("values"), r.Question)
	if period := object.Text("range"); period != "" {
		r.Range = period
	}
	if grain := search.Stem(object.Text("grain")); r.Grain == "" && mayTrend(r.Question) {
		r.Grain = grain
	}
	if zone := object.Text("zone"); r.Zone == "" && namesZone(in.Question, zone) {
		r.Zone = zone
	}
	wanted := func(what string) bool { return object.Flag(what) || slices.Contains(object.List("wants"), what) }
	w := &r.Wants
	*w = Wants{
		w.Trend || wanted("trend") && mayTrend(r.Question), w.Ranking || wanted("ranking"), w.All || wanted("all"),
		w.Chart || wanted("chart") && mayChart(in.Question), w.Summary || wanted("summary"),
	}
	r.AskBack = askBack(object)
}

func askBack(object prompt.Object) string {
	confidence, given := object.Number("confidence")
	for confidence > 1 && confidence <= 100 { // out of 10, or of 100
		confidence /= 10
	}
	question := search.Clip(object.Text("clarify", "clarification"), 300)
	switch {
	case question != "" && confidence < doubtful:
		return question
	case given && confidence < lost:
		return "What should be counted or listed, and for what or when?"
	}
	return ""
}

// A model that skips the sorting and writes DML at once has said "change", but
// is believed only if the asker's own words agree.
var (
	writeStatement = regexp.MustCompile("(?i)^(```\\w*\\s*)?(insert|update|delete|merge|truncate|create|alter|drop)\\s")
	changeRequest  = regexp.MustCompile(`(?i)^(please |now |(can|could) you )*(add|insert|create|update|set|change|mark|rename|raise|increase|lower|reduce|move|cancel|delete|remove|drop|purge|clear|empty|truncate|make (all|each|every))\b`)
)

// DefaultRange is the period for a trend that names none, or "".
func (r Reading) DefaultRange() string {
	if !r.Wants.Trend || r.Range != "" {
		return ""
	}
	return defaultRanges[r.Grain]
}

var defaultRanges = map[string]string{"day": "7 days", "week": "12 weeks", "month": "12 months", "": "12 months"}

// Query is the text to search with.
func (r Reading) Query() string { return r.Question + " " + strings.Join(r.Terms, " ") }
