package gitproxy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/sluice/sluice/internal/front"
)

// An answer is what the start of the upstream's answer to a request shows.
type answer struct {
	// common is set if the upstream knows one of the client's haves.
	common bool
	// pack is set if a pack follows, and open if the upstream awaits another request.
	pack, open bool
	// onlyObjects is set for a pack that is known to hold no commits.
	onlyObjects bool
}

// An answerReader reads an answer up to its pack.
type answerReader struct {
	request *request
	// intoPack asks for onlyObjects, which is known only once the upstream has made the pack.
	intoPack bool
	// delayed is called for the progress and keep-alive packets that the client misses meanwhile.
	delayed func()
}

// peek leaves the body to be read again from its start. What it holds counts
// against the budget of w.
func (a answerReader) peek(w http.ResponseWriter, resp *http.Response) (answer, error) {
	var held bytes.Buffer
	body := resp.Body
	bounded := &io.LimitedReader{R: io.TeeReader(front.Buffering(w, body), &held), N: maxSniff}
	seen, err := a.read(newPacketReader(bounded))
	resp.Body = readCloser{io.MultiReader(&held, body), body}
	switch {
	case bounded.N == 0:
		return answer{common: seen.common, pack: true}, nil // it may hide behind that much text
	case errors.Is(err, io.EOF), errors.Is(err, errNotPackets):
		return seen, nil
	}
	return seen, err
}

type readCloser struct {
	io.Reader
	io.Closer
}

func (a answerReader) read(packets *packetReader) (seen answer, err error) {
	for count := 0; ; count++ {
		p, err := packets.next()
		if err != nil {
			start, _ := packets.Peek(len("PACK")) // v0 without a side-band
			seen.pack = string(start) == "PACK"
			seen.open = errors.Is(err, io.EOF) && count > 0
			return seen, err
		}
		line := p.line()
		if a.request.upstreamUsesBands() {
			line = bytes.TrimPrefix(line, []byte{dataBand})
		}
		switch {
		case hasPrefix(line, "ERR "):
			return seen, nil
		case hasPrefix(line, "ACK "):
			seen.common = seen.common || !acknowledgesNothing(line)
		case hasPrefix(line, "packfile"): // also packfile-uris
			return a.readPack(packets, nil, seen)
		case string(line) == "NAK" && a.request.done() && !a.request.v2:
			return a.readPack(packets, nil, seen)
		case len(line) > 0 && line[0] <= progressBand && !a.request.upstreamUsesBands():
			return a.readPack(packets, p, seen)
		}
	}
}

// emptyObjects are the empty tree and the empty blob, in SHA-1 and in SHA-256. Anyone
// knows them, and git acknowledges any object that it has, though only commits are history.
var emptyObjects = []string{
	"4b825dc642cb6eb9a060e54bf8d69288fbee4904", "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321",
	"e69de29bb2d1d6434b8b29ae775ad8c2e48c5391", "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
}

func acknowledgesNothing(ack []byte) bool {
	return slices.ContainsFunc(emptyObjects, func(object string) bool { return hasPrefix(ack, "ACK "+object) })
}

// readPack goes on from first, which may be nil, as far as the pack's first object.
func (a answerReader) readPack(packets *packetReader, first packet, seen answer) (answer, error) {
	const packHeader = 12 // "PACK", the version and the number of objects
	seen.pack = true
	if !a.intoPack {
		return seen, nil
	}
	var pack []byte
	p := first
	for {
		if len(p) > packetHeader+1 && p.payload()[0] == dataBand {
			pack = append(pack, p.payload()[1:]...)
		} else if p != nil {
			a.delayed()
		}
		if len(pack) > packHeader {
			empty := binary.BigEndian.Uint32(pack[packHeader-4:]) == 0
			seen.onlyObjects = hasPrefix(pack, "PACK") && (empty || isTreeBlobOrTag(pack[packHeader]))
			return seen, nil
		}
		var err error
		p, err = packets.next()
		if err != nil {
			return seen, err
		}
	}
}

// isTreeBlobOrTag reads the first byte of a packed object. Servers pack commits
// first, so a pack that starts with such an object has none.
func isTreeBlobOrTag(first byte) bool {
	const tree, tag = 2, 4
	kind := first >> 4 & 7
	return tree <= kind && kind <= tag
}
