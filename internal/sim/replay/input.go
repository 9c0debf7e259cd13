package replay

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice/sluice/internal/show/bom"
)

const (
	maxLine = 1 << 20
	// maxPreamble is how many lines are tried in search of one that shows the format.
	maxPreamble = 1000
)

// A rowReader overwrites r with the next row. After a *BadLine or errChatter it
// can go on, and after any other error, such as io.EOF, it cannot.
type rowReader func(r *row) error

var errChatter = errors.New("the line is another message of the program that wrote the log")

// input is a recording whose format is known.
type input struct {
	*format
	read func(text *bufio.Reader) rowReader
	// skipped counts the lines above a CSV header, and separator is that of its cells.
	skipped   int
	separator rune
}

// decode unpacks a recording. It also returns the whole lines at its start, without using them up.
func decode(raw io.Reader) (text *bufio.Reader, start string, err error) {
	packed := bufio.NewReader(raw)
	if magic, _ := packed.Peek(2); string(magic) == "\x1f\x8b" {
		unpacked, err := gzip.NewReader(packed)
		if err != nil {
			return nil, "", err
		}
		packed = bufio.NewReader(unpacked)
	}
	raw = packed
	if first, _ := packed.Peek(1); len(first) > 0 && first[0] >= bom.Mark[0] {
		raw = transform.NewReader(packed, unicode.BOMOverride(transform.Nop))
	}
	text = bufio.NewReaderSize(raw, maxLine)
	peeked, err := text.Peek(maxLine)
	if bytes.Contains(peeked, []byte("\r")) && !bytes.Contains(peeked, []byte("\n")) && (err == nil || err == io.EOF) {
		text = bufio.NewReaderSize(carriageReturns{text}, maxLine)
		peeked, err = text.Peek(maxLine)
	}
	if end := bytes.LastIndexByte(peeked, '\n'); err == nil && end > 0 {
		peeked = peeked[:end]
	}
	switch {
	case err != nil && err != io.EOF:
		return nil, "", err
	case len(bytes.TrimSpace(peeked)) == 0:
		return nil, "", errors.New("the file is empty")
	}
	return text, string(peeked), nil
}

// carriageReturns reads a file whose lines end in those alone, as in Excel's CSV for the Mac.
type carriageReturns struct{ io.Reader }

func (c carriageReturns) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n")))
	return n, err
}

// spreadJSON is the start of an array of objects, or of an object that has a line for each member.
var spreadJSON = regexp.MustCompile(`^\s*(\[\s*\{|\{\s*\n)`)

// detect tells the format by the content, since logs go by all sorts of names.
func detect(start string, isHeader func(fields) bool) (input, error) {
	var r row
	if spreadJSON.MatchString(start) {
		_ = byObject(bufferOf(start))(&r) // the error comes again in its place
		return input{format: jsonFormat(r.fields), read: byObject}, nil
	}
	var plainJSON *format
	number, above := 0, 0
	for whole := range strings.Lines(start) {
		number++
		line := strings.TrimSpace(bom.Trim(whole))
		switch {
		case number > maxPreamble || line == "":
			continue
		case strings.HasPrefix(line, "#Software: Microsoft"):
			return input{format: iis, read: readW3C}, nil
		case strings.HasPrefix(line, "#Fields:"):
			return input{format: w3c, read: readW3C}, nil
		case line[0] == '{':
			_ = splitJSONLine(line, &r.fields) // so does this one
			f := jsonFormat(r.fields)
			if f.isLog {
				return input{format: f, read: f.readLines}, nil
			}
			if plainJSON != events {
				plainJSON = f
			}
			continue
		}
		for _, f := range logs {
			if f.matchTemplates(line, &r.fields) == nil {
				return input{format: f, read: f.readLines}, nil
			}
		}
		if header, separator := csvHeader(whole, isHeader); header != nil && plainJSON == nil {
			read := func(text *bufio.Reader) rowReader { return byRecord(text, header, separator, number) }
			return input{table, read, above, separator}, checkHeader(header, number)
		}
		above++
	}
	if plainJSON == nil {
		return input{}, unknownFormat(start)
	}
	return input{format: plainJSON, read: plainJSON.readLines}, nil
}

func bufferOf(text string) *bufio.Reader {
	return bufio.NewReaderSize(strings.NewReader(text), maxLine)
}

func jsonFormat(fs fields) *format {
	for _, f := range logs {
		if f.signature != nil && f.isRequest(fs) {
			return f
		}
	}
	if isEvent(fs) {
		return events
	}
	return otherJSON
}

func unknownFormat(start string) error {
	if strings.Contains(start, ": Connect from ") {
		return errors.New("HAProxy logs only connections here, without a year: add 'option httplog' or 'option tcplog' to its configuration")
	}
	first, _, _ := strings.Cut(strings.TrimSpace(start), "\n")
	return fmt.Errorf("it starts with %.200q, and is not JSON, the default log of a known server, or CSV with a column named %s: if the time has another name, add --map time=NAME",
		strings.TrimSpace(first), strings.Join(timeNames, " or "))
}
