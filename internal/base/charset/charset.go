// Package charset converts between a client's encoding and the UTF-8 that the
// judge reads. The judge must see the characters that the server will see: in
// SJIS, for one, the second byte of a character can look like a backslash.
package charset

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
)

// codecs are keyed by PostgreSQL's names. Any other encoding is limited to ASCII.
var codecs = map[string]encoding.Encoding{
	"LATIN1": charmap.ISO8859_1, "LATIN2": charmap.ISO8859_2, "LATIN3": charmap.ISO8859_3, "LATIN4": charmap.ISO8859_4,
	"LATIN5": charmap.ISO8859_9, "LATIN6": charmap.ISO8859_10, "LATIN7": charmap.ISO8859_13, "LATIN8": charmap.ISO8859_14,
	"LATIN9": charmap.ISO8859_15, "LATIN10": charmap.ISO8859_16,
	"ISO_8859_5": charmap.ISO8859_5, "ISO_8859_6": charmap.ISO8859_6, "ISO_8859_7": charmap.ISO8859_7, "ISO_8859_8": charmap.ISO8859_8,
	"WIN866": charmap.CodePage866, "WIN874": charmap.Windows874, "KOI8R": charmap.KOI8R, "KOI8U": charmap.KOI8U,
	"WIN1250": charmap.Windows1250, "WIN1251": charmap.Windows1251, "WIN1252": charmap.Windows1252,
	"WIN1253": charmap.Windows1253, "WIN1254": charmap.Windows1254, "WIN1255": charmap.Windows1255,
	"WIN1256": charmap.Windows1256, "WIN1257": charmap.Windows1257, "WIN1258": charmap.Windows1258,
	"SJIS": japanese.ShiftJIS, "EUC_JP": japanese.EUCJP, "EUC_KR": korean.EUCKR, "UHC": korean.EUCKR,
	"GBK": simplifiedchinese.GBK, "EUC_CN": simplifiedchinese.GBK, "GB18030": simplifiedchinese.GB18030,
	"BIG5": traditionalchinese.Big5,
}

// Charset is an encoding, by PostgreSQL's name for it.
type Charset string

const (
	// UTF8 needs no conversion.
	UTF8 Charset = "UTF8"

	// raw is no encoding: the server takes each byte above 127 for a letter.
	raw Charset = "SQL_ASCII"
)

// Of returns the encoding in which the server reads a client's text.
func Of(clientEncoding, serverEncoding string) Charset {
	if Charset(clientEncoding) == raw || Charset(serverEncoding) == raw {
		return Charset(serverEncoding) // the server converts nothing
	}
	return Charset(clientEncoding)
}

// IsASCII reports whether text means the same in every encoding.
func IsASCII(text []byte) bool {
	var all uint64
	for ; len(text) >= 8; text = text[8:] {
		all |= binary.NativeEndian.Uint64(text)
	}
	for _, c := range text {
		all |= uint64(c)
	}
	return all&0x8080808080808080 == 0
}

// Decode returns text as UTF-8. It may return text itself.
func (c Charset) Decode(text []byte) ([]byte, error) {
	codec, known := codecs[string(c)]
	switch {
	case IsASCII(text), (c == UTF8 || c == raw) && utf8.Valid(text):
		return text, nil
	case c == raw:
		return charmap.ISO8859_1.NewDecoder().Bytes(text)
	case c == UTF8:
		return nil, fmt.Errorf("invalid byte sequence for encoding %q", c)
	case !known:
		return nil, fmt.Errorf("pgjudge reads only ASCII text in client encoding %s. Set client_encoding to UTF8", c)
	}
	decoded, err := codec.NewDecoder().Bytes(text)
	if err != nil || bytes.ContainsRune(decoded, utf8.RuneError) || c.mayDisagree(text) {
		return nil, fmt.Errorf("invalid byte sequence for encoding %q", c)
	}
	return decoded, nil
}

// mayDisagree reports whether text has a character whose length the server may
// count differently: the decoders take 0x80 for a character of one byte.
func (c Charset) mayDisagree(text []byte) bool {
	if c != "SJIS" && c != "GBK" && c != "GB18030" {
		return false
	}
	for i := 0; i < len(text); i++ {
		if text[i] == 0x80 {
			return true
		}
		if halfWidth := c == "SJIS" && text[i] >= 0xa1 && text[i] <= 0xdf; text[i] > 0x80 && !halfWidth {
			i++
		}
	}
	return false
}

// Encode returns UTF-8 text in this encoding. It fails unless decoding gives
// the same text back, so that the server reads what the judge has read.
func (c Charset) Encode(text []byte) ([]byte, error) {
	if c == UTF8 || c == raw || IsASCII(text) {
		return text, nil
	}
	if codec, known := codecs[string(c)]; known {
		if encoded, err := codec.NewEncoder().Bytes(text); err == nil {
			if back, err := c.Decode(encoded); err == nil && bytes.Equal(back, text) {
				return encoded, nil
			}
		}
	}
	return nil, fmt.Errorf("pgjudge cannot write the statement in client encoding %s. Set client_encoding to UTF8", c)
}

// Display encodes a message for a person, with ? for what the encoding lacks.
func (c Charset) Display(message string) string {
	var shown []byte
	for _, r := range message {
		encoded, err := c.Encode(utf8.AppendRune(nil, r))
		if err != nil || r == 0 {
			encoded = []byte{'?'}
		}
		shown = append(shown, encoded...)
	}
	return string(shown)
}

// Read decodes text that the server sent, with U+FFFD for what cannot be decoded.
func (c Charset) Read(text string) string {
	if decoded, err := c.Decode([]byte(text)); err == nil {
		return string(decoded)
	}
	return strings.ToValidUTF8(text, string(utf8.RuneError))
}
