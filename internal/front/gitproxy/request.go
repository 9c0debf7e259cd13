package gitproxy

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
)

// maxSniff bounds how much of a request is read, and how far it is inflated,
// and how much of an answer is held back. It is room for about 80,000 wants.
const maxSniff = 4 << 20

// commands are those of protocol v2. None sends a pack without a want.
var commands = []string{"command=fetch", "command=ls-refs", "command=object-info", "command=bundle-uri"}

// A request is what the body of a POST to upload-pack says. Protocol v0 and v2
// are read alike: in both, git sends its wants, then its haves, then "done".
type request struct {
	// size is that of the body once inflated, or -1 if it could not be read to its end.
	size int64
	// v2 is set by a known command before any want, and strange by any other.
	v2, strange bool
	// hasLines is set by any packet with text.
	hasLines     bool
	wants, haves bool
	// doneBytes and sidebandAllBytes are the sizes of those packets, or zero without them.
	doneBytes, sidebandAllBytes int

	deepens, includesTags, takesURIs, largeSideband bool
	filter                                          string

	// Digests of the first want, of all wants, and of the body and credentials.
	firstWant, allWants, digest uint64
}

// readRequest reads the start of a body, which is all of it if it is no longer than maxSniff.
func readRequest(header http.Header, start []byte) *request {
	q := &request{size: -1}
	q.digest = digestOf(start) ^ digestOf([]byte(header.Get("Authorization")))
	body, err := inflate(header, bytes.NewReader(start))
	if err != nil {
		return q
	}
	// A few bytes can inflate to maxSniff, so they are never held all at once.
	bounded := &io.LimitedReader{R: body, N: maxSniff + 1}
	packets := newPacketReader(bounded)
	for {
		p, err := packets.next()
		if errors.Is(err, io.EOF) && bounded.N > 0 && len(start) <= maxSniff {
			q.size = maxSniff + 1 - bounded.N
		}
		if err != nil {
			return q
		}
		q.note(p)
	}
}

func inflate(header http.Header, body io.Reader) (io.Reader, error) {
	switch strings.Join(header["Content-Encoding"], ",") {
	case "":
		return body, nil
	case "gzip", "x-gzip":
		return gzip.NewReader(body)
	}
	return nil, errors.ErrUnsupported
}

func (q *request) note(p packet) {
	line := p.line()
	q.hasLines = q.hasLines || len(line) > 0
	switch {
	case len(line) >= 4 && bytes.EqualFold(line[:4], []byte("want")): // also want-ref
		q.noteWant(line)
	case hasPrefix(line, "have "):
		q.haves = q.haves || q.wants && !q.done()
	case hasPrefix(line, "command="):
		known := !q.wants && slices.Contains(commands, string(line))
		q.v2 = q.v2 || known
		q.strange = q.strange || !known
	case hasPrefix(line, "deepen"):
		q.deepens = true
	case hasPrefix(line, "filter "):
		q.filter = string(line[len("filter "):])
	case hasPrefix(line, "packfile-uris"):
		q.takesURIs = true
	case string(line) == "include-tag":
		q.includesTags = true
	case string(line) == "done" && !q.done():
		q.doneBytes = len(p)
	case string(line) == sidebandAll && q.v2 && q.sidebandAllBytes == 0:
		q.sidebandAllBytes = len(p)
	}
}

func (q *request) noteWant(line []byte) {
	q.allWants += digestOf(line)
	if q.wants {
		return
	}
	q.wants = true
	// In v0 the first want also lists the client's capabilities.
	_, rest, _ := bytes.Cut(line, []byte(" "))
	object, capabilities, _ := bytes.Cut(rest, []byte(" "))
	q.firstWant = digestOf(object)
	for word := range bytes.FieldsSeq(capabilities) {
		q.includesTags = q.includesTags || string(word) == "include-tag"
		q.largeSideband = q.largeSideband || string(word) == "side-band-64k"
	}
}

func (q *request) done() bool { return q.doneBytes > 0 }

// class is what the request claims to be. Its answer may show it to be more.
func (q *request) class() class {
	switch {
	case q.size < 0, q.strange:
		return clone
	case q.haves:
		return fetch
	case q.done():
		return clone
	case q.wants && q.deepens && !q.v2:
		// v0 first asks where a shallow history ends, and gets no pack. Only
		// its next request tells a clone from a fetch.
		return free
	case q.wants, q.hasLines && !q.v2:
		return clone
	}
	// What is left is a listing, the negotiation before a push, or the lone
	// flush with which git tries its credentials before a large request.
	return free
}

// mayWantTags reports whether this could be git asking for the tags that the
// pack of a fetch has left out.
func (q *request) mayWantTags() bool {
	return q.class() == fetch && !q.deepens && !q.includesTags
}

// mayWantFiles reports whether this could be a partial clone asking for the
// trees or blobs that it checks out.
func (q *request) mayWantFiles() bool {
	filterUnread := q.size < 0 && !q.v2 // in v0 it follows the wants
	return q.wants && !q.haves && !q.deepens && !q.includesTags && (q.filter == "blob:none" || filterUnread)
}

// checkoutRequests is how many more requests git needs to check out what this one fetches.
func (q *request) checkoutRequests() int {
	switch {
	case q.filter == "":
		return 0
	case strings.HasPrefix(q.filter, "blob:"):
		return 1
	}
	return 2 // trees, and then blobs
}
