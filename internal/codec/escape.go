package codec

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Escape writes each byte of a text's odd letters in a format such as "%%%02X".
// A byte that is not UTF-8 is judged as [utf8.RuneError].
func Escape(text, format string, isOdd func(rune) bool) string {
	if !strings.ContainsFunc(text, isOdd) {
		return text
	}
	var escaped []byte
	for text != "" {
		letter, size := utf8.DecodeRuneInString(text)
		for _, b := range []byte(text[:size]) {
			if isOdd(letter) {
				escaped = fmt.Appendf(escaped, format, b)
			} else {
				escaped = append(escaped, b)
			}
		}
		text = text[size:]
	}
	return string(escaped)
}
