package policy

import (
	"fmt"
	"regexp"
	"strings"
)

// syntaxFixes are tried in order on the line that the parser rejected.
var syntaxFixes = []struct {
	line *regexp.Regexp
	fix  string
}{
	{regexp.MustCompile(`\x{FFFD}`), "save the file as UTF-8"},
	{regexp.MustCompile(`\r.`), "save the file with LF or CRLF line endings"},
	{regexp.MustCompile(`^(<<<<<<<|=======|>>>>>>>)`), "resolve the merge conflict"},
	{regexp.MustCompile("^```"), "remove the Markdown fence"},
	{regexp.MustCompile(`[“”‘’]`), `use straight quotes (")`},
	{regexp.MustCompile(`[\x{A0}\x{200B}\x{FEFF}]`), "retype the line, which holds an invisible character"},
	{regexp.MustCompile(`^(//|;)`), "start a comment with #"},
	{regexp.MustCompile(`^\[`), "write a header as [limits.POLICY.LIMIT], with quotes around a name that is not plain letters, digits, - and _"},
	{regexp.MustCompile(`^[\w.-]+\s*:`), "write name = value, with an equals sign"},
	{regexp.MustCompile(`=\s*[0-9]+([, ][0-9]{3})+\s*(#|$)`), "write the number without separators, or as 1_000"},
	{regexp.MustCompile(`=\s*[0-9.]+\s*%`), `put a share in quotes, as in warn_at = "80%"`},
	{regexp.MustCompile(`[=\[,]\s*(\*|/|[0-9]+(\.[0-9]+){3})`), `put a pattern in quotes, as in when = { path = "/api/*" }`},
	{regexp.MustCompile(`=\s*(True|False|TRUE|FALSE|yes|no)\b`), "write true or false"},
	{regexp.MustCompile(`=\s*\[?\s*[0-9.]*\s*\pL`), `put text and durations in quotes, as in window = "1m"`},
	{regexp.MustCompile(``), "write name = value, and close each quote and bracket"},
}

func (d *document) syntaxError(at int, cause string) error {
	start := d.lineStart(at)
	line := fmt.Sprintf("%.4000s", strings.Trim(string(d.text[start:d.lineEnd(start)]), " \t\r\n"))
	var fix string
	for _, candidate := range syntaxFixes {
		fix = candidate.fix
		if candidate.line.MatchString(line) {
			break
		}
	}
	return d.errorAt(at, "`%.100s` is not valid TOML (%s): %s", line, cause, fix)
}
