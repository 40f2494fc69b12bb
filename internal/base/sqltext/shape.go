package sqltext

import (
	"unicode/utf8"
	"unsafe"
)

// In a shape, a NUL and one of these stand for what was blanked. No statement
// holds a NUL, so a shape that differs from its text is the text of no other.
const (
	blankString  = 's'
	blankInt4    = 'i'
	blankInt8    = 'l'
	blankNumeric = 'n'
	blankComment = 'c'
)

// Shape appends to dst a key that sql shares with the texts that differ from it
// only in their comments and in the values of plain strings and numbers. Texts
// of one shape have one parse tree, but for those values and for locations.
//
// Shape is timid: at anything unusual, such as a backslash, a dollar quote or a
// statement whose meaning lies in its literals, ok is false and the caller must
// use the exact text. It allocates only if dst is too small.
func Shape(dst, sql []byte) (key []byte, ok bool) {
	text := view(sql)
	if !shapedStatement(text, 0) || !utf8.Valid(sql) {
		return dst, false
	}
	key = dst
	copied := 0
	for i := 0; i < len(text); {
		if !notable[text[i]] {
			i++
			continue
		}
		end, blank := shapeToken(text, i)
		if end == unclosed {
			return dst, false
		}
		if blank != 0 {
			key = append(append(key, text[copied:i]...), 0, blank)
			copied = end
		}
		i = end
	}
	return append(key, text[copied:]...), true
}

// view reads b as a string, which is valid only until b changes.
func view(b []byte) string {
	return unsafe.String(unsafe.SliceData(b), len(b))
}

// notable marks the bytes at which Shape has to look closer.
var notable = func() (table [256]bool) {
	for _, c := range []byte("\x00'\"$-/;\\0123456789") {
		table[c] = true
	}
	return table
}()

// shapeToken returns the end of what begins at the notable byte text[i], and
// the blank that replaces it, if any. The end is unclosed if Shape must give up.
func shapeToken(text string, i int) (end int, blank byte) {
	switch c, next := text[i], at(text, i+1); {
	case is(c, classDigit):
		return shapeNumber(text, i)
	case c == '\'':
		if before := text[i-1]; is(before, classWord) || before == '&' {
			return unclosed, 0
		}
		return plain(text, i, stringEnd(text, i+1, plainQuoting)), blankString
	case c == '"' && text[i-1] != '&':
		return plain(text, i, quotedIdentEnd(text, i+1)), 0
	case c == '-' && next == '-':
		return plain(text, i, lineEnd(text, i)), blankComment
	case c == '/' && next == '*':
		return plain(text, i, blockCommentEnd(text, i)), blankComment
	case c == '-', c == '/', c == '$' && is(next, classDigit), c == ';' && shapedStatement(text, i+1):
		return i + 1, 0
	}
	return unclosed, 0
}

// plain returns end if text[start:end] holds no backslash and no NUL.
func plain(text string, start, end int) int {
	for i := start; i < end; i++ {
		if text[i] == '\\' || text[i] == 0 {
			return unclosed
		}
	}
	return end
}

// shapeNumber keeps apart the numbers that PostgreSQL gives different types.
func shapeNumber(text string, i int) (end int, blank byte) {
	end = skip(text, i, classDigit)
	switch digits := text[i:end]; {
	case is(text[i-1], classWord): // the end of a name or of a parameter
		return end, 0
	case at(text, end) == '.' && is(at(text, end+1), classDigit):
		end, blank = skip(text, end+1, classDigit), blankNumeric
	case len(digits) < 10, len(digits) == 10 && digits <= "2147483647":
		blank = blankInt4
	case len(digits) <= 18 && digits[0] != '0':
		blank = blankInt8
	default:
		return unclosed, 0
	}
	if after := at(text, end); text[i-1] == '.' || after == '.' || is(after, classWord) || after != ',' && mayBePrecision(text, i) {
		return unclosed, 0
	}
	return end, blank
}

// mayBePrecision reports whether the number at i may be the p of float(p),
// which the grammar itself turns into the name of a type. It says yes wherever
// a comment could hide the word.
func mayBePrecision(text string, i int) bool {
	i, hidden := skipBack(text, i)
	if hidden || text[i-1] != '(' {
		return hidden
	}
	i, hidden = skipBack(text, i-1)
	var buf [12]byte
	return hidden || string(lower(&buf, text[max(0, i-len("float")):i])) == "float"
}

// skipBack steps back over space, and reports whether a comment may end there.
func skipBack(text string, i int) (end int, afterComment bool) {
	lineBreak := false
	for ; i > 0 && is(text[i-1], classSpace); i-- {
		lineBreak = lineBreak || text[i-1] == '\n' || text[i-1] == '\r'
	}
	if i >= 2 && text[i-2:i] == "*/" {
		return i, true
	}
	for j := i - 1; lineBreak && j > 0 && text[j] != '\n' && text[j] != '\r'; j-- {
		if text[j-1:j+1] == "--" {
			return i, true
		}
	}
	return i, false
}

// shapedStatement reports whether the statement that begins at i is empty, or
// of a kind in which literals are only data.
func shapedStatement(text string, i int) bool {
	token, ok := Next(text, i)
	for ok && token.Kind == Comment {
		token, ok = Next(text, token.End)
	}
	if !ok {
		return true
	}
	var buf [12]byte
	switch string(lower(&buf, text[token.Start:token.End])) {
	case "select", "with", "values", "table", "(", "insert", "update", "delete", "merge",
		"declare", "fetch", "execute", "begin", "commit", "end", "rollback", ";":
		return true
	}
	return false
}
