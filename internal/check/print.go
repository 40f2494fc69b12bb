package check

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/pgjudge/pgjudge/judge"
)

const excerptLength = 100

// Text words the result for a terminal, in the form that editors can jump to.
func (r Result) Text(file string) string {
	excerpt := []rune(oneLine(r.SQL))
	if len(excerpt) > excerptLength {
		excerpt = append(excerpt[:excerptLength-1], '…')
	}
	verdict := r.Verdict
	if r.Refused {
		verdict += ", refused"
	}
	lines := []string{fmt.Sprintf("%s:%d: %s: %s", file, r.Line, verdict, string(excerpt))}
	for _, detail := range []string{r.Reason, r.Hint} {
		if detail != "" {
			lines = append(lines, oneLine(detail))
		}
	}
	return strings.Join(lines, "\n    ") + "\n"
}

// Object is one finding of `check --catalog`, in its JSON form.
type Object struct {
	Object  string `json:"object"`
	Schema  string `json:"schema"`
	Name    string `json:"name"`
	Verdict string `json:"verdict"` // "trusted" for a foreign table
	Reason  string `json:"reason"`
}

// ObjectOf converts a finding.
func ObjectOf(finding judge.Finding) Object {
	verdict := finding.Kind.String()
	if finding.Kind == judge.Read {
		verdict = "trusted"
	}
	return Object{finding.Object, finding.Schema, finding.Name, verdict, finding.Reason}
}

// Text words the finding for a terminal.
func (o Object) Text() string {
	return fmt.Sprintf("%s: %s %s\n    %s\n", o.Verdict, o.Object, oneLine(o.Schema+"."+o.Name), oneLine(o.Reason))
}

// oneLine also keeps a script or a name from sending escape codes to the terminal.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, strings.Join(strings.Fields(text), " "))
}
