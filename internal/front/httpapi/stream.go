package httpapi

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/front"
	"github.com/sluice/sluice/internal/wire"
)

// stream writes a long answer. The peer must keep reading, but may take as
// long as the whole needs.
type stream struct {
	w           http.ResponseWriter
	contentType string
	started     bool
}

func (s *stream) Write(p []byte) (int, error) {
	if !s.started {
		s.started = true
		s.w.Header().Set("Content-Type", s.contentType)
	}
	const piece = 256 << 10
	written := 0
	for {
		allowWrite(s.w)
		n, err := s.w.Write(p[written:min(written+piece, len(p))])
		written += n
		if err != nil || written == len(p) {
			return written, err
		}
	}
}

// finish returns an error that can still be answered. Once the status has gone out,
// only a broken connection keeps the peer from taking a part for the whole.
func (s *stream) finish(err error) error {
	if err != nil && s.started {
		panic(http.ErrAbortHandler)
	}
	allowWrite(s.w)
	return err
}

func (h *handler) backup(w http.ResponseWriter, r request) error {
	out := &stream{w: w, contentType: "application/octet-stream"}
	return out.finish(h.Service.Backup(r.Context(), out))
}

func (h *handler) tail(w http.ResponseWriter, r request) error {
	query, err := tailQuery(r.URL.RawQuery)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(front.Stopping(ctx), cancel)()
	out := &stream{w: w, contentType: "application/x-ndjson"}
	return out.finish(wire.Follow(ctx, h.Service, query, func(page admin.EventPage) error {
		var lines []byte
		add := func(line wire.TailLine) {
			text, _ := wire.EncodeAnswer(line) // an event holds nothing that JSON cannot
			lines = append(lines, text...)
		}
		if page.Lost > 0 {
			add(wire.TailLine{Lost: page.Lost})
		}
		for i := range page.Events {
			add(wire.TailLine{Event: &page.Events[i]})
		}
		if _, err := out.Write(lines); err != nil {
			return err
		}
		return http.NewResponseController(w).Flush()
	}))
}

func tailQuery(rawQuery string) (q admin.EventQuery, err error) {
	params, err := url.ParseQuery(rawQuery)
	if err != nil {
		return q, engine.Errorf(engine.ErrInvalid, "cannot read the query: %v", err)
	}
	for name, values := range params {
		switch name {
		case "policy":
			q.Policy = values[0]
		case "match":
			q.Match, err = engine.ParseAttrs(values...)
		case "like":
			q.Like, err = engine.ParseAttrs(values...)
		case "denied":
			q.Denied, err = strconv.ParseBool(values[0])
			if err != nil {
				return q, engine.Errorf(engine.ErrInvalid, "denied must be true or false, not %.40q", values[0])
			}
		default:
			return q, engine.Errorf(engine.ErrInvalid, "unknown parameter %.40q: tail takes policy, match, like and denied", name)
		}
		if err != nil {
			return q, err
		}
	}
	return q, nil
}
