package sqltext

import "strings"

const (
	// manyItems is how many commas make a text worth shortening.
	manyItems = 100
	// keptItems is how many items of a list always stay.
	keptItems = 10
)

// MayAbridge reports whether a text of this length has room for a list that [ParseAbridged] would shorten.
func MayAbridge(length int) bool { return length > 2*manyItems }

// abridge overwrites with spaces the items that [ParseAbridged] leaves out, and reports whether there are any.
func abridge(sql string) (abridged string, ok bool) {
	cuts := surplusItems(sql)
	if cuts == nil {
		return sql, false
	}
	blanked := []byte(sql)
	for _, c := range cuts {
		for i := c.start; i < c.end; i++ {
			blanked[i] = ' '
		}
	}
	return view(blanked), true
}

// Shorten takes those items out. Like another text of the same [Shape], the result
// stands for sql wherever no literal's value and no offset matters.
func Shorten(sql string) string {
	cuts := surplusItems(sql)
	if cuts == nil || checkEncoding(sql) != nil {
		return sql
	}
	var short strings.Builder
	copied := 0
	for _, c := range cuts {
		short.WriteString(sql[copied:c.start])
		copied = c.end
	}
	return short.String() + sql[copied:]
}

// cut is a run of items, each with the comma before it.
type cut struct{ start, end int }

func surplusItems(sql string) []cut {
	if !MayAbridge(len(sql)) || strings.Count(sql, ",") < manyItems {
		return nil
	}
	a := abridger{sql: sql}
	var earlier, previous Token
	for token, more := a.next(0); more; {
		end := token.End
		var buf [12]byte
		switch word := string(lower(&buf, sql[previous.Start:previous.End])); {
		case token.Kind != Punct, strings.HasSuffix(sql[earlier.Start:earlier.End], "."): // there a keyword is a name, as of a function
		case word == "in" && sql[token.Start] == '(', word == "array" && sql[token.Start] == '[':
			end = a.list(token.End)
		case word == "values" && sql[token.Start] == '(':
			end = max(end, a.list(token.Start))
		}
		earlier, previous = previous, token
		token, more = a.next(end)
	}
	return a.cuts
}

type abridger struct {
	sql  string
	cuts []cut
	// form is that of the item last read: its text with each literal reduced to its kind.
	form []byte
}

func (a *abridger) next(offset int) (Token, bool) {
	token, ok := Next(a.sql, offset)
	for ok && token.Kind == Comment && !token.Unclosed {
		token, ok = Next(a.sql, token.End)
	}
	return token, ok && !token.Unclosed
}

// list shortens the run of literal items at offset, and returns where it ends.
func (a *abridger) list(offset int) int {
	var forms map[string]bool
	var previous []byte
	comma := offset
	for count := 1; ; count++ {
		after, ok := a.item(offset)
		if !ok {
			return offset
		}
		switch {
		case count <= keptItems:
		case string(a.form) == string(previous), forms[string(a.form)]:
			after = a.integersLike(after)
			a.cut(comma, after)
		case forms == nil:
			forms = map[string]bool{string(a.form): true}
		default:
			forms[string(a.form)] = true
		}
		if count > keptItems {
			previous = append(previous[:0], a.form...)
		}
		if at(a.sql, after) != ',' {
			return after
		}
		comma, offset = after, after+1
	}
}

// integersLike passes over the bare integers after a comma that have the last item's form, since most lists are of ids.
func (a *abridger) integersLike(comma int) int {
	form := view(a.form[:len(a.form)-1])
	for at(a.sql, comma) == ',' {
		start := skip(a.sql, comma+1, classSpace)
		end := skip(a.sql, start, classDigit)
		if end == start || at(a.sql, end) != ',' || integerForm(a.sql[start:end]) != form {
			break
		}
		comma = end
	}
	return comma
}

// item reads a literal, or a row of them, and returns the offset of the token after it.
func (a *abridger) item(offset int) (after int, ok bool) {
	a.form = a.form[:0]
	depth := 0
	for token, more := a.next(offset); more; token, more = a.next(token.End) {
		text := a.sql[token.Start:token.End]
		switch {
		case depth == 0 && (text == "," || text == ")" || text == "]"):
			return token.Start, len(a.form) > 0
		case text == "(" && len(a.form) == 0:
			depth++
		case text == ")":
			depth--
		case text == ",", text == ":", text == "-", text == "+":
		case token.Kind == Number && plainNumber(text):
			text = numberForm(text)
		case token.Kind == String && text[0]|0x20 != 'u':
			text = text[:1]
		case token.Kind == Word && (isLiteralWord(text) || strings.HasSuffix(view(a.form), ":\x00:\x00")):
		default:
			return 0, false
		}
		a.form = append(append(a.form, text...), 0)
	}
	return 0, false
}

func isLiteralWord(word string) bool {
	var buf [12]byte
	switch string(lower(&buf, word)) {
	case "null", "true", "false", "default", "date", "timestamp":
		return true
	}
	return false
}

// plainNumber leaves out those with letters, which PostgreSQL 14 may cut into two tokens.
func plainNumber(text string) bool {
	for i := range len(text) {
		if !is(text[i], classDigit) && text[i] != '.' {
			return false
		}
	}
	return true
}

// numberForm keeps apart the numbers that PostgreSQL gives different types.
func numberForm(text string) string {
	if strings.Contains(text, ".") {
		return "0.0"
	}
	return integerForm(text)
}

func integerForm(digits string) string {
	if len(digits) < 10 {
		return "0"
	}
	switch digits = strings.TrimLeft(digits, "0"); {
	case len(digits) > 19, len(digits) == 19 && digits > "9223372036854775807":
		return "0.0"
	case len(digits) > 10, len(digits) == 10 && digits > "2147483647":
		return "00"
	}
	return "0"
}

func (a *abridger) cut(start, end int) {
	if last := len(a.cuts) - 1; last >= 0 && a.cuts[last].end == start {
		a.cuts[last].end = end
	} else {
		a.cuts = append(a.cuts, cut{start, end})
	}
}
