package nodetree

import (
	"errors"
	"strconv"
	"strings"
)

var errFormat = errors.New("a stored expression is not in the known format")

// value is an atom, a list or a node. The zero value is NULL.
type value struct {
	// atom is a node's tag, or the text of a number, a name or the like.
	atom string
	// name is set on a node's fields.
	name string
	// items holds a list's members, a node's fields or a constant's bytes.
	items []value
}

func (v value) field(name string) value {
	for _, field := range v.items {
		if field.name == name {
			return field
		}
	}
	return value{}
}

// number returns 0 for anything but an OID or a small number.
func (v value) number() uint32 {
	n, _ := strconv.ParseUint(v.atom, 10, 32)
	return uint32(n)
}

type parser struct {
	rest string
}

func parse(text string) (value, error) {
	p := parser{rest: text}
	root, err := p.value(p.token())
	if err == nil && p.token() != "" {
		err = errFormat
	}
	return root, err
}

// token splits as the server's pg_strtok does: at space and at brackets, unless
// a backslash protects them. It returns "" at the end.
func (p *parser) token() string {
	text := strings.TrimLeft(p.rest, " \n\t")
	n := 0
	for n < len(text) && !strings.ContainsRune(" \n\t(){}", rune(text[n])) {
		if text[n] == '\\' {
			n++
		}
		n++
	}
	n = min(max(n, 1), len(text))
	p.rest = text[n:]
	return text[:n]
}

func (p *parser) value(token string) (value, error) {
	switch token {
	case "", ")", "}":
		return value{}, errFormat
	case "<>":
		return value{}, nil
	case "(":
		return p.list(")")
	case "{":
		return p.node()
	}
	return value{atom: token}, nil
}

func (p *parser) list(end string) (list value, err error) {
	for token := p.token(); token != end; token = p.token() {
		item, err := p.value(token)
		if err != nil {
			return list, err
		}
		list.items = append(list.items, item)
	}
	return list, nil
}

// node reads TAG :name value ... }. A name is always followed by exactly one
// value, so a column called ":funcid" cannot pass for a field.
func (p *parser) node() (node value, err error) {
	node.atom = p.token()
	for token := p.token(); token != "}"; token = p.token() {
		name, ok := strings.CutPrefix(token, ":")
		if !ok {
			return node, errFormat
		}
		field, err := p.value(p.token())
		if err == nil && name == "constvalue" && field.atom != "" && p.token() == "[" {
			field, err = p.list("]") // a length came first
		}
		if err != nil {
			return node, err
		}
		field.name = name
		node.items = append(node.items, field)
	}
	return node, nil
}
