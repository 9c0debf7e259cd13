package attach

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/wire/socket"
)

// holderPath is on the control socket only. GET describes the holder, and
// DELETE also asks it to let go of the database. POST asks a process on standby to take it.
const holderPath = "/holder"

const (
	holderTimeout = 10 * time.Second
	idPrefix      = "holder-"
)

// holder describes the process behind a control socket.
type holder struct {
	// ID is new each time that a process takes the database. Attached sessions
	// send it as their token, since the socket's path outlives any one holder.
	ID       string `json:"id"`
	PID      int    `json:"pid"`
	Policies string `json:"policies"`
	// Serving marks sluice serve, which hands the database only to a server that takes over.
	Serving bool `json:"serving"`
	// Takeover is the version of that exchange which a server speaks, or zero if it knows none.
	Takeover int `json:"takeover,omitempty"`
	// Standby marks a process that does not hold the database, but would if asked.
	Standby bool `json:"standby,omitempty"`
}

func (h holder) hasFile(policies string) bool {
	full, _ := filepath.Abs(policies)
	return full == h.Policies || os.SameFile(versionOf(policies).info, versionOf(h.Policies).info)
}

// abortIfNotMeant hangs up on a request for an earlier holder, as if the socket had gone, so that its session looks again.
func (h holder) abortIfNotMeant(r *http.Request) {
	token := access.Bearer(r.Header.Get("Authorization"))
	if strings.HasPrefix(token, idPrefix) && token != h.ID {
		panic(http.ErrAbortHandler)
	}
}

// askHolder returns nil if no process answers on the database's socket.
func askHolder(ctx context.Context, method, database string) (*holder, error) {
	denied := func(err error) error {
		return engine.Errorf(engine.ErrUnavailable, "cannot use the control socket of %s, which is for its owner and root: %v", database, err)
	}
	if err := socket.Check(database); errors.Is(err, fs.ErrPermission) {
		return nil, denied(err)
	} else if err != nil {
		return nil, nil
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return socket.Dial(ctx, socket.Beside(database))
	}}
	limited, cancel := context.WithTimeout(ctx, holderTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(limited, method, "http://localhost"+holderPath, nil)
	if err != nil {
		return nil, err
	}
	var h holder
	resp, err := transport.RoundTrip(req)
	if err == nil {
		defer resp.Body.Close()
		err = json.UnmarshalRead(resp.Body, &h)
	}
	switch {
	case err == nil:
		return &h, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case limited.Err() != nil:
		return nil, engine.Errorf(engine.ErrUnavailable, "the process that holds %s does not answer: if it is suspended, resume or end it", database)
	case errors.Is(err, fs.ErrPermission):
		return nil, denied(err)
	}
	return nil, nil // the socket is stale, or its process is leaving
}

// CheckNotServed returns an error if a server already holds the database.
func CheckNotServed(ctx context.Context, database string) error {
	if IsShared(database) {
		return nil
	}
	return askUnlessServing(ctx, http.MethodGet, database)
}

func askUnlessServing(ctx context.Context, method, database string) error {
	h, err := askHolder(ctx, method, database)
	if h != nil && h.Serving {
		return engine.Errorf(engine.ErrUnavailable, "another sluice serve, process %d, already holds %s: replace it with --takeover, or name another database with --db", h.PID, database)
	}
	return err
}
