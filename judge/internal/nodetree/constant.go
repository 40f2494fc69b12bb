package nodetree

import (
	"encoding/binary"
	"strconv"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pgjudge/pgjudge/judge/internal/facts"
)

const regclassOID = 2205

// argument decodes a constant of the few types that can decide a verdict.
func argument(node value) facts.Arg {
	if node.atom == "RELABELTYPE" {
		node = node.field("arg")
	}
	if node.atom != "CONST" {
		return facts.Arg{}
	}
	if node.field("constisnull").atom == "true" {
		return facts.Arg{Kind: facts.Null}
	}
	var datum []byte
	for _, item := range node.field("constvalue").items {
		n, _ := strconv.Atoi(item.atom)
		datum = append(datum, byte(n)) // the server prints chars, signed or not
	}
	switch kind := node.field("consttype").number(); kind {
	case pgtype.TextOID, pgtype.VarcharOID:
		if text, ok := varlena(datum); ok {
			return facts.Arg{Kind: facts.Constant, Text: text}
		}
	case pgtype.Int4OID:
		if n, ok := word(datum); ok {
			return facts.Arg{Kind: facts.Constant, Text: strconv.FormatUint(uint64(n), 10)}
		}
	case regclassOID:
		if n, ok := word(datum); ok {
			return facts.Arg{Kind: facts.RelationOID, Number: n}
		}
	}
	return facts.Arg{}
}

// varlena strips a four-byte length, in the byte order of either kind of server.
func varlena(datum []byte) (text string, ok bool) {
	const header = 4
	if len(datum) < header || !utf8.Valid(datum[header:]) {
		return "", false
	}
	little, big := binary.LittleEndian.Uint32(datum), binary.BigEndian.Uint32(datum)
	return string(datum[header:]), int(little) == len(datum)<<2 || int(big) == len(datum)
}

// word reads a 32-bit value that is not negative from a 64-bit datum of either byte order.
func word(datum []byte) (n uint32, ok bool) {
	const size = 8
	if len(datum) != size {
		return 0, false
	}
	if binary.LittleEndian.Uint32(datum[4:]) == 0 {
		return binary.LittleEndian.Uint32(datum), true
	}
	return binary.BigEndian.Uint32(datum[4:]), binary.BigEndian.Uint32(datum) == 0
}
