package write

import (
	"context"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/pgjudge/pgjudge/nl/internal/prompt"
	"github.com/pgjudge/pgjudge/nl/internal/search"
)

// Reply is what the model wrote. With no Text, it found no answer.
type Reply struct {
	Text       string // SQL, or an explanation
	Assumption string
	Missing    string

	// Unreadable marks a reply that held neither an answer nor a refusal.
	Unreadable bool
}

const maxRemark = 300

func schemaOf(field string, optional ...string) []byte {
	const text = `":{"type":"string"}`
	properties := `"` + strings.Join(append([]string{field}, optional...), text+`,"`) + text
	return []byte(`{"type":"object","properties":{` + properties + `},"required":["` + field + `"],"additionalProperties":false}`)
}

// SQL asks for a statement. With a failure, it asks for that to be repaired.
func SQL(ctx context.Context, model prompt.Model, brief Brief, failure *Failure) (Reply, error) {
	purpose := "write"
	if failure != nil {
		purpose = "repair"
		failure = new(*failure)
		failure.Reply = asReply(failure.Reply)
	}
	text, err := brief.ask(ctx, model, purpose, "sql", schemaOf("sql", "assumption", "missing"), failure)
	if err != nil {
		return Reply{}, err
	}
	return readSQL(text), nil
}

// asReply gives SQL the form that a reply should have.
func asReply(sql string) string {
	quoted, _ := json.Marshal(sql) // a string always has a JSON form
	return `{"sql": ` + unescapeHTML.Replace(string(quoted)) + `}`
}

var (
	unescapeHTML = strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

	fence    = regexp.MustCompile("(?is)```(?:(?:postgre|pg|p)?sql|postgres)?\\s(.*?)```")
	sqlFence = regexp.MustCompile("(?is)```(?:postgre|pg|p)?sql\\s(.*?)```")

	opensStatement = regexp.MustCompile(`(?i)^(\s|\(|--.*\n|/\*.*?\*/)*(with\s+(recursive\s+)?\S+\s*(\(|as\b)|do\s+[$']|` +
		`(select|values|table|insert|update|delete|merge|truncate|create|alter|drop|grant|revoke|call|copy|set|begin)\b)`)

	// A query in mid-sentence is being talked about, and is not the answer.
	withinProse = regexp.MustCompile(`(?s)(?:^|[\n:])\s*((?:SELECT|WITH)\s.*?)(?:;\s*\n|$)`)
)

// readSQL takes SQL from JSON, from a code fence, or from among prose.
func readSQL(text string) Reply {
	if opensStatement.MatchString(text) && !strings.Contains(text, "```") {
		return Reply{Text: text}
	}
	if blocks := sqlFence.FindAllStringSubmatch(text, -1); blocks != nil && !strings.HasPrefix(text, "{") {
		return Reply{Text: strings.TrimSpace(blocks[len(blocks)-1][1])}
	}
	if object := prompt.FindObject(text, "sql", "query", "missing"); object != nil {
		return Reply{
			// No statement ends in a brace: the model closed the object before its string.
			Text:       strings.TrimSuffix(unfenced(object.Text("sql", "query")), "}"),
			Assumption: search.Clip(object.Text("assumption", "assumptions"), maxRemark),
			Missing:    search.Clip(object.Text("missing"), maxRemark),
		}
	}
	if inner := unfenced(text); inner != text {
		return Reply{Text: inner}
	}
	if match := withinProse.FindStringSubmatch(text); match != nil {
		return Reply{Text: match[1]}
	}
	return Reply{Unreadable: true}
}

// unfenced returns the last fenced block, since a model that thinks aloud ends
// with its answer.
func unfenced(text string) string {
	if blocks := fence.FindAllStringSubmatch(text, -1); blocks != nil {
		return strings.TrimSpace(blocks[len(blocks)-1][1])
	}
	return text
}
