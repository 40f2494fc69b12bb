package charset

import (
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// privateUse is where the undefined bytes go that have no control character of the same number.
const privateUse = 0xF700

// HasGaps reports whether a server in this encoding stores single bytes that it cannot convert to UTF-8.
func (c Charset) HasGaps() bool {
	table, singleByte := codecs[string(c)].(*charmap.Charmap)
	for b := utf8.RuneSelf; singleByte && b <= 0xFF; b++ {
		if table.DecodeByte(byte(b)) == utf8.RuneError {
			return true
		}
	}
	return c == raw
}

// DecodeStored is Decode for what such a server holds. To it an undefined
// byte is a letter like any above 127, so each gets a character of its own.
func (c Charset) DecodeStored(text []byte) []byte {
	if decoded, err := c.Decode(text); err == nil {
		return decoded
	}
	table := codecs[string(c)].(*charmap.Charmap)
	var decoded []byte
	for _, b := range text {
		r := table.DecodeByte(b)
		if r == utf8.RuneError {
			if r = rune(b); b >= 0xA0 {
				r += privateUse
			}
		}
		decoded = utf8.AppendRune(decoded, r)
	}
	return decoded
}
