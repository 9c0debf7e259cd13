package attach

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
)

// A takeover begins with a request for takeoverPath on the control socket, and
// goes on over that connection in steps, each a line of JSON:
//
//	old: accepted
//	new: hello
//	old: offer      then the control socket and each port; the new process prepares all it can
//	new: release    for a file only
//	old: released   its calls wait, and the file is free; the new process opens it
//	new: ready
//	old: yours      from here on there is no way back; it relays its waiters
//	old: done       the new process opens its ports
//
// Until "yours", either may say "failed" or hang up, and the old process goes on.
const (
	takeoverPath    = "/takeover"
	takeoverVersion = 1
	// stepTimeout is enough to load a file of tens of millions of keys.
	stepTimeout = time.Minute
)

type step string

const (
	stepAccepted step = "accepted"
	stepHello    step = "hello"
	stepOffer    step = "offer"
	stepRelease  step = "release"
	stepReleased step = "released"
	stepReady    step = "ready"
	stepYours    step = "yours"
	stepDone     step = "done"
	stepFailed   step = "failed"
)

type message struct {
	Step step `json:"step"`
	// Process comes with hello and offer, Ports with offer, Report with done, and Error with failed.
	Process admin.Process  `json:"process,omitzero"`
	Ports   []string       `json:"ports,omitempty"`
	Report  admin.Takeover `json:"report,omitzero"`
	Error   string         `json:"error,omitempty"`
}

var errHungUp = errors.New("it ended")

// link is the connection between the two processes.
type link struct{ *net.UnixConn }

func (l *link) send(m message) error {
	text, err := json.Marshal(m, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	if _, err := l.Write(append(text, '\n')); err != nil {
		return errHungUp
	}
	return nil
}

// fail tells the other process why, if that is still there, and hangs up.
func (l *link) fail(cause error) {
	_ = l.send(message{Step: stepFailed, Error: cause.Error()})
	l.Close()
}

// receive returns the next message, which must be of one of the steps.
func (l *link) receive(steps ...step) (m message, err error) {
	line, err := l.readLine()
	if err != nil {
		return m, err
	}
	err = json.Unmarshal(line, &m)
	switch {
	case m.Step == stepFailed:
		return m, errors.New(m.Error)
	case err != nil || !slices.Contains(steps, m.Step):
		return m, fmt.Errorf("it said %.80q in the place of %s", line, steps[0])
	}
	return m, nil
}

// readLine uses no buffer, since reading ahead would drop the listeners that follow an offer.
func (l *link) readLine() (line []byte, err error) {
	const longest = 64 << 10
	_ = l.SetReadDeadline(time.Now().Add(stepTimeout)) // on a closed connection, Read fails too
	next := make([]byte, 1)
	for len(line) < longest {
		_, err := io.ReadFull(l, next)
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, fmt.Errorf("it did not answer for %s", engine.Duration(stepTimeout))
		case err != nil:
			return nil, errHungUp
		case next[0] == '\n':
			return line, nil
		}
		line = append(line, next[0])
	}
	return line, nil
}
