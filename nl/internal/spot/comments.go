package spot

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// Remark is a statement that holds nothing but comments.
type Remark struct {
	Asked    bool
	Question string // with its spacing collapsed; empty after a bare "ask:"
	Line     string // the one comment that asks, without the line comments around it
	Several  bool   // there is a second question

	// Wordy marks a remark that asks nothing but is longer than a driver's
	// ping, so a person may have meant it as a question.
	Wordy bool
}

const wordyFrom = 3

var askPrefix = regexp.MustCompile(`(?i)^ask ?[:：] ?`)

// Comments reads a statement of nothing but comments, and reports false for
// any other. With byMark, a closing question mark makes a question too.
func Comments(sql string, byMark bool) (Remark, bool) {
	paragraphs, only := paragraphs([]byte(sql))
	if !only {
		return Remark{}, false
	}
	var prefixed, marked []Remark
	words := 0
	for _, lines := range paragraphs {
		words += len(strings.Fields(strings.Join(lines, " ")))
		for i, line := range lines {
			if prefix := askPrefix.FindString(line); prefix != "" {
				whole := strings.Join(lines[i:], " ")
				prefixed = append(prefixed, Remark{Asked: true, Question: strings.TrimSpace(whole[len(prefix):]), Line: line[len(prefix):]})
			} else if byMark && endsInMark(line) {
				marked = append(marked, Remark{Asked: true, Question: strings.Join(lines, " "), Line: line})
			}
		}
	}
	if prefixed != nil {
		prefixed[0].Several = len(prefixed) > 1
		return prefixed[0], true
	}
	if marked != nil {
		marked[0].Several = marked[0].Question != marked[len(marked)-1].Question
		return marked[0], true
	}
	return Remark{Wordy: words >= wordyFrom}, true
}

func endsInMark(text string) bool {
	last, _ := utf8.DecodeLastRuneInString(strings.TrimRight(text, "; "))
	return strings.ContainsRune("?？؟", last)
}

// paragraphs returns the comments' texts. A run of line comments is one
// paragraph, since a long question goes on over several. A block comment
// stands alone, so that a tracing tag beside a question stays out of it.
func paragraphs(sql []byte) (found [][]string, only bool) {
	inRun := false
	for sql = skipSpace(sql); len(sql) > 0; sql = skipSpace(sql) {
		n := commentLength(sql)
		if n == 0 {
			return nil, false
		}
		isLine := sql[0] == '-'
		body := strings.TrimLeft(string(sql[:n]), "-")
		if !isLine {
			body = strings.Trim(string(sql[2:n-2]), "*")
		}
		body = strings.Join(strings.Fields(body), " ")
		if isLine && inRun {
			found[len(found)-1] = append(found[len(found)-1], body)
		} else {
			found = append(found, []string{body})
		}
		sql, inRun = sql[n:], isLine
	}
	return found, len(found) > 0
}
