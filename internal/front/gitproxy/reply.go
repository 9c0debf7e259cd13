package gitproxy

import (
	"bytes"
	"net/http"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/nudge"
)

// A waiting client gets padding at a pace that satisfies the idle timeouts of
// proxies, and an http.lowSpeedLimit of up to 1 KiB a second. Interim (1xx)
// responses would not do: curl does not count them, and fails on too many.
const (
	paddingBytes = 2 << 10
	paddingEvery = time.Second
)

// A channel is the way to reach a client before the upstream has answered.
type channel int

const (
	// silent has none, so the client gets nothing until its wait is over.
	silent channel = iota
	// allBands is a side-band from the first packet on, in v2.
	allBands
	// afterNAK is the side-band of a v0 clone, which starts after an answer that is always NAK.
	afterNAK
	// emptyGzip carries no text: the answer is gzip, and starts with empty blocks.
	emptyGzip
)

func channelFor(q *request, header http.Header) channel {
	switch {
	case q.sidebandAllBytes > 0:
		return allBands
	case !q.v2 && q.size >= 0 && q.largeSideband && q.done() && !q.haves && !q.deepens:
		return afterNAK
	case acceptsGzip(header):
		return emptyGzip
	}
	return silent
}

func acceptsGzip(header http.Header) bool {
	for coding := range strings.SplitSeq(header.Get("Accept-Encoding"), ",") {
		if strings.TrimSpace(coding) == "gzip" {
			return true
		}
	}
	return false
}

var (
	bandPadding = bytes.Repeat(onBand(progressBand, ""), paddingBytes/len(onBand(progressBand, "")))
	gzipPadding = bytes.Repeat(storedBlock(0, false), paddingBytes/len(storedBlock(0, false)))
)

// A reply writes to a git client, and can begin before the upstream has answered.
// A client that has gone ends the request's context, so its own writes go unchecked.
type reply struct {
	http.ResponseWriter
	channel channel
	// begun is set once the client has been sent a 200 of the proxy's own.
	begun bool
	// gzip is nil unless the reply has begun on emptyGzip.
	gzip *storedGzip
	// stopPadding is nil while no padding is sent.
	stopPadding func()
}

// Unwrap is for [http.ResponseController].
func (r *reply) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *reply) Header() http.Header {
	if r.begun {
		return http.Header{}
	}
	return r.ResponseWriter.Header()
}

func (r *reply) WriteHeader(status int) {
	if !r.begun {
		r.ResponseWriter.WriteHeader(status)
	} else if status >= http.StatusOK {
		r.stopKeepAlive()
	}
}

func (r *reply) Write(p []byte) (int, error) {
	if r.gzip != nil {
		return r.gzip.Write(p)
	}
	return r.ResponseWriter.Write(p)
}

// keepAlive keeps the client from timing out until the answer is written, and
// shows it the message, if there is one and the channel can.
func (r *reply) keepAlive(message string) {
	if r.channel == silent || message == "" && r.stopPadding != nil {
		return
	}
	r.stopKeepAlive()
	r.begin()
	padding := bandPadding
	if r.channel == emptyGzip {
		padding = gzipPadding
	} else if message != "" {
		// With sideband-all, older gits cut a final newline off and then never print the line.
		_, _ = r.Write(onBand(progressBand, message+"\n\x00"))
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	r.stopPadding = func() {
		close(stop)
		<-stopped
	}
	go func() {
		defer close(stopped)
		for {
			_, _ = r.ResponseWriter.Write(padding)
			_ = http.NewResponseController(r.ResponseWriter).Flush()
			if !nudge.Sleep(stop, paddingEvery) {
				return
			}
		}
	}()
}

func (r *reply) stopKeepAlive() {
	if r.stopPadding != nil {
		r.stopPadding()
		r.stopPadding = nil
	}
}

func (r *reply) begin() {
	if r.begun {
		return
	}
	header := r.Header()
	r.begun = true
	header.Set("Content-Type", "application/x-git-upload-pack-result")
	header.Set("Cache-Control", "no-cache, no-transform")
	header.Set("X-Accel-Buffering", "no") // or an nginx in front would keep the padding to itself
	switch r.channel {
	case emptyGzip:
		header.Set("Content-Encoding", "gzip")
		r.gzip = beginStoredGzip(r.ResponseWriter)
	case afterNAK:
		_, _ = r.Write(newPacket("NAK\n"))
	}
}

// fail ends the reply with an error. Once it has begun, git prints the message.
func (r *reply) fail(status int, message string) {
	r.stopKeepAlive()
	switch {
	case !r.begun:
		http.Error(r, message, status)
	case r.channel == emptyGzip:
		_, _ = r.Write(newPacket("ERR " + message))
	default:
		_, _ = r.Write(onBand(errorBand, message))
	}
}

func (r *reply) finish() {
	if r.gzip != nil {
		r.gzip.end()
	}
}
