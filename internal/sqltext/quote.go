package sqltext

import "strings"

var (
	identEscaper   = strings.NewReplacer(`"`, `""`, "\x00", "\uFFFD")
	literalEscaper = strings.NewReplacer(`'`, `''`, `\`, `\\`, "\x00", "\uFFFD")
)

// QuoteIdent returns name as an identifier, always in double quotes. A NUL,
// which SQL cannot hold, becomes U+FFFD.
func QuoteIdent(name string) string { return `"` + identEscaper.Replace(name) + `"` }

// QuoteLiteral returns text as a string constant that means the same whatever
// standard_conforming_strings is. A NUL becomes U+FFFD.
func QuoteLiteral(text string) string {
	quoted := "'" + literalEscaper.Replace(text) + "'"
	if strings.Contains(text, `\`) {
		return "E" + quoted
	}
	return quoted
}
