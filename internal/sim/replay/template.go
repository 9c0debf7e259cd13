package replay

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/access"
)

// A template is a line of a log, written as in nginx's log_format: text, and $name or ${name}
// for a field. $_ is a field that is not kept, and a line may end at a |, or at the template's
// end, where it may also go on with other fields.
type template struct {
	start string
	steps []step
}

// A step is a field and the text after it.
type step struct {
	name, then string
	// mayEnd is the place of a | in then, or else -1.
	mayEnd int
	// length measures the field at the start of a text, and is -1 if it is not there.
	length func(text, then string) int
}

var placeholder = regexp.MustCompile(`\$(\w+)|\$\{(\w+)\}`)

// verbatim compiles the templates of a log that writes quoted values as they are.
func verbatim(texts ...string) []template { return compile(texts, strings.Index) }

// escaped compiles those of a log that escapes with backslashes.
func escaped(texts ...string) []template {
	return compile(texts, func(text, _ string) int { return closingQuote(text) })
}

func compile(texts []string, quotedLength func(text, then string) int) (all []template) {
	for _, text := range texts {
		between := placeholder.Split(text, -1)
		t := template{start: between[0]}
		for i, names := range placeholder.FindAllStringSubmatch(text, -1) {
			before, then := between[i], between[i+1]
			s := step{name: names[1] + names[2], then: strings.Replace(then, "|", "", 1), mayEnd: strings.Index(then, "|")}
			switch quoted := strings.HasSuffix(before, `"`); {
			case quoted && then == "":
				s.length = func(text, _ string) int { return len(strings.TrimSuffix(text, `"`)) }
				s.then, s.mayEnd = `"`, 0
			case quoted:
				s.length = quotedLength
			case fieldLengths[s.name] != nil:
				s.length = fieldLengths[s.name]
			case strings.HasSuffix(before, "[") || strings.HasPrefix(then, " [") || strings.HasPrefix(then, `"`):
				s.length = strings.Index
			default:
				s.length = wordLength
			}
			t.steps = append(t.steps, s)
		}
		all = append(all, t)
	}
	return all
}

var fieldLengths = map[string]func(text, then string) int{
	"status": numberLength, "bytes": numberLength, "bytes_received": numberLength, "duration": numberLength,
	// A server may log all of X-Forwarded-For as the client.
	"client": func(text, _ string) (n int) {
		for n < len(text) && (text[n] != ' ' || n > 0 && text[n-1] == ',') {
			n++
		}
		return n
	},
	"vhost": func(text, _ string) int {
		n := wordLength(text, " ")
		if _, port, _ := strings.Cut(text[:n], ":"); port == "" || digitsLength(port) < len(port) {
			return -1
		}
		return n
	},
	// A user's name can hold spaces and brackets, but no bare quote.
	"user": func(text, then string) int {
		return strings.LastIndex(text[:max(strings.IndexByte(text, '"'), 0)], then)
	},
}

func wordLength(text, then string) int {
	if then != "" && then[0] != ' ' {
		return strings.IndexAny(text, then[:1]+" ")
	}
	if n := strings.IndexByte(text, ' '); n >= 0 {
		return n
	}
	return len(text)
}

func numberLength(text, _ string) (n int) {
	for n < len(text) && ('0' <= text[n] && text[n] <= '9' || text[n] == '.' || text[n] == '-' || text[n] == '+') {
		n++
	}
	if n == 0 {
		return -1
	}
	return n
}

// closingQuote finds the first quote that no backslash escapes, and is -1 if there is none.
func closingQuote(text string) int {
	for from := 0; ; {
		n := strings.IndexByte(text[from:], '"')
		if n < 0 {
			return -1
		}
		from += n + 1
		backslashes := 0
		for i := from - 2; i >= 0 && text[i] == '\\'; i-- {
			backslashes++
		}
		if backslashes%2 == 0 {
			return from - 1
		}
	}
}

// match appends the fields of a line, and returns what follows them.
func (t *template) match(line string, fs *fields) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(line, t.start)
	for i := 0; ok && i < len(t.steps); i++ {
		s := &t.steps[i]
		n := s.length(rest, s.then)
		if n < 0 {
			return "", false
		}
		if s.name != "_" {
			*fs = append(*fs, field{name: s.name, value: rest[:n]})
		}
		rest, ok = strings.CutPrefix(rest[n:], s.then)
		if !ok && s.mayEnd >= 0 {
			return strings.CutPrefix(rest, s.then[:s.mayEnd])
		}
	}
	return rest, ok
}

// anotherRequest tells a second line, run on to the first, from fields that may be ignored.
var anotherRequest = regexp.MustCompile(` \[\d\d/\w{3}/[\d:]{13} [+-]\d{4}\] "`)

var errNoMatch = errors.New("the line is no request of the format")

func (f *format) matchTemplates(line string, fs *fields) error {
	for i := range f.templates {
		*fs = (*fs)[:0]
		rest, ok := f.templates[i].match(line, fs)
		switch {
		case ok && strings.Contains(rest, `] "`) && anotherRequest.MatchString(rest):
			return errors.New("it holds two requests, with no line break between them")
		case ok && (rest == "" || rest[0] == ' '):
			return nil
		}
	}
	return errNoMatch
}

// word returns a word of a request line. Servers also log requests that were not HTTP at all; those count too.
func word(request string, n int) (w string) {
	for range n + 1 {
		w, request, _ = strings.Cut(strings.TrimLeft(request, " "), " ")
	}
	return w
}

// unescaped undoes the escapes of a log, such as \xC3 and \".
func unescaped(text string) string {
	if strings.Contains(text, `\`) {
		if sent, err := strconv.Unquote(`"` + text + `"`); err == nil {
			return sent
		}
	}
	return text
}

// haproxyPath undoes escapes such as #22, of which #23 starts a fragment.
func haproxyPath(request string) string {
	target, _, _ := strings.Cut(word(request, 1), "#23")
	return access.Path(strings.ReplaceAll(target, "#", "%"))
}

func hostOfURL(request string) string {
	_, rest, _ := strings.Cut(word(request, 1), "://")
	host, _, _ := strings.Cut(rest, "/")
	return access.Host(host)
}

// withoutPort takes the last word, since syslog's header may come first. An IPv6 address may have no brackets.
func withoutPort(peer string) string {
	peer = peer[strings.LastIndexByte(peer, ' ')+1:]
	return peer[:max(strings.LastIndexByte(peer, ':'), 0)]
}
