package access

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/sluice/sluice/internal/codec"
)

// Servers take several spellings of a method, host or path for the same. Each gets
// one here, live and from a log, so that no spelling gets around a limit.

// Method returns a request's method in upper case. What is no method stays as it is.
func Method(method string) string {
	if !httpguts.ValidHeaderFieldName(method) {
		return method
	}
	return strings.ToUpper(method)
}

// Host returns a request's host in lower case, without a port or a final dot.
func Host(host string) string {
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		host = host[:colon]
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}

// PathAttr is the attribute that holds a [Path].
const PathAttr = "path"

// Path returns the path of a request's target: without its query or parameters, decoded
// once, and with no empty, "." or ".." segment, so with no final slash either.
func Path(target string) string {
	target = withoutQuery(target)
	if target == "" || target == "*" {
		return target
	}
	if target[0] != '/' {
		target = "/" + withoutOrigin(target)
	}
	return escapeNonText(path.Clean(plainSegments(unescape(target))))
}

// IsAmbiguousPath reports whether servers take a target for different paths, so that no one [Path] is
// safe. They differ on whether a backslash or a ; ends a segment, and on whether they decode it first.
func IsAmbiguousPath(target string) bool {
	target = withoutQuery(target)
	decoded := unescape(target)
	if !strings.ContainsAny(decoded, `\;`) {
		return false
	}
	pieces := strings.FieldsFunc(decoded, func(letter rune) bool { return strings.ContainsRune(`/\;`, letter) })
	return slices.Contains(pieces, "..") || Path(plainSegments(target)) != Path(target)
}

func withoutQuery(target string) string {
	if end := strings.IndexAny(target, "?#"); end >= 0 {
		return target[:end]
	}
	return target
}

// withoutOrigin takes http://host/a, and also http:/a, which Go's servers accept.
func withoutOrigin(target string) string {
	scheme, rest, hasScheme := strings.Cut(target, ":/")
	if !hasScheme || strings.Contains(scheme, "/") {
		return target
	}
	if fromHost, hasHost := strings.CutPrefix(rest, "/"); hasHost {
		_, rest, _ = strings.Cut(fromHost, "/")
	}
	return rest
}

// plainSegments reads a backslash as a slash, as the WHATWG's URL parser
// does, and drops each segment's ;parameters, as Java's servlet containers do.
func plainSegments(text string) string {
	text = strings.ReplaceAll(text, `\`, "/")
	if !strings.Contains(text, ";") {
		return text
	}
	segments := strings.Split(text, "/")
	for i := range segments {
		segments[i], _, _ = strings.Cut(segments[i], ";")
	}
	return strings.Join(segments, "/")
}

// unescape keeps a % that starts no escape, where url.PathUnescape gives up.
func unescape(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		next := text[i]
		if next == '%' && i+2 < len(text) {
			if code, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
				next = byte(code)
				i += 2
			}
		}
		plain = append(plain, next)
	}
	return string(plain)
}

// escapeNonText escapes controls and what is not UTF-8, and so % too, to keep different paths apart.
func escapeNonText(text string) string { return codec.Escape(text, "%%%02X", isNonText) }

func isNonText(letter rune) bool {
	return letter == '%' || letter == utf8.RuneError || unicode.IsControl(letter)
}
