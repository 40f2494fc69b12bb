package schema

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// denials are the names that the asker may not read, in lower case. Prose and
// code are searched for them word by word.
type denials struct {
	// names are denied wherever they stand.
	names map[string]bool

	// beside holds names that are denied in a text that also has their table's
	// or schema's. Alone they may be an ordinary word, or a readable column.
	beside map[string][]string

	// phrases are the denied names that are not one word.
	phrases *regexp.Regexp
}

var word = regexp.MustCompile(`[\pL\pN_$]+`)

func (d *denials) addName(name string) {
	if d.names == nil {
		d.names = map[string]bool{}
	}
	d.names[plain(name)] = true
}

func (d *denials) addBeside(owner, name string) {
	if d.beside == nil {
		d.beside = map[string][]string{}
	}
	d.beside[plain(owner)] = append(d.beside[plain(owner)], plain(name))
}

func (d *denials) addRelation(r *relation) {
	whole := len(r.Columns) == 0
	if whole {
		d.addName(r.Name)
		d.addName(r.Schema)
		d.addBeside(r.Schema, r.Name)
	}
	for _, column := range r.denied {
		// Of a table that is denied whole, "year" or "amount" gives nothing
		// away, and denying those words would silence most of a glossary.
		if !whole || slices.Contains(r.Hidden, column) || strings.ContainsAny(column, "_ ") {
			d.addName(column)
		}
		if !whole {
			d.addBeside(r.Name, column)
		}
	}
}

// settle drops the names that something readable has too.
func (d *denials) settle(readable map[string]bool) {
	maps.DeleteFunc(d.names, func(name string, _ bool) bool { return readable[name] })
	var phrases []string
	for name := range d.names {
		if name != "" && word.FindString(name) != name {
			phrases = append(phrases, regexp.QuoteMeta(strings.ToValidUTF8(name, "")))
		}
	}
	if len(phrases) > 0 {
		slices.Sort(phrases)
		d.phrases = regexp.MustCompile("(?i)" + strings.Join(phrases, "|"))
	}
}

// Permits reports whether text is free of names that the asker may not read.
func (s *Schema) Permits(text string) bool { return s.Scrub(text) == text }

// Scrub blanks in text the names that the asker may not read.
func (s *Schema) Scrub(text string) string {
	const blank = "[unavailable]"
	d := &s.denied
	if len(d.names) == 0 && len(d.beside) == 0 {
		return text
	}
	if d.phrases != nil {
		text = d.phrases.ReplaceAllLiteralString(text, blank)
	}
	near := map[string]bool{}
	for _, owner := range word.FindAllString(strings.ToLower(text), -1) {
		for _, name := range d.beside[owner] {
			near[name] = true
		}
	}
	return word.ReplaceAllStringFunc(text, func(found string) string {
		if name := strings.ToLower(found); d.names[name] || near[name] {
			return blank
		}
		return found
	})
}

// Permitted returns the lines of text that Permits accepts.
func (s *Schema) Permitted(text string) string {
	lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return !s.Permits(line) })
	return strings.TrimSpace(s.Scrub(strings.Join(lines, "\n")))
}
