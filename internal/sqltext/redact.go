package sqltext

// Redact returns sql without its comments, and with every string written as
// '?' and every number as ?. It takes any text: an unclosed quote hides all
// that follows it.
func Redact(sql string) string {
	return string(appendRedacted(make([]byte, 0, len(sql)), sql))
}

// AppendRedacted appends to dst what [Redact] returns. It allocates only if dst
// is too small.
func AppendRedacted(dst, sql []byte) []byte { return appendRedacted(dst, view(sql)) }

func appendRedacted(dst []byte, sql string) []byte {
	copied := 0
	for token := range Tokens(sql) {
		var blank string
		switch {
		case token.Kind == Comment:
			blank = " "
		case token.Kind == Number:
			blank = "?"
		case token.Kind == String, token.Unclosed:
			blank = "'?'"
		default:
			continue
		}
		dst = append(append(dst, sql[copied:token.Start]...), blank...)
		copied = token.End
	}
	return append(dst, sql[copied:]...)
}

// Comments returns the text of each comment in sql, without its -- or its /*
// and */. It also reports whether sql holds nothing else but space and
// semicolons. An unclosed comment is not one.
func Comments(sql string) (comments []string, only bool) {
	only = true
	for token := range Tokens(sql) {
		switch text := sql[token.Start:token.End]; {
		case token.Kind != Comment || token.Unclosed:
			only = only && text == ";"
		case text[0] == '-':
			comments = append(comments, text[2:])
		default:
			comments = append(comments, text[2:len(text)-2])
		}
	}
	return comments, only
}
