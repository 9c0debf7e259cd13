package engine

import (
	"encoding/json"
	"strconv"
	"unicode/utf8"

	"github.com/go-faster/jx"
)

// Requests and decisions are written by hand, since reflection would cost more
// than deciding does. A test holds this against the struct tags.

// AppendJSON appends the request as a JSON object. It refuses text that is not
// UTF-8, which JSON cannot carry without making two keys one.
func (r *Request) AppendJSON(buf []byte) ([]byte, error) {
	w := jx.Writer{Buf: buf}
	w.RawStr(`{"policy":`)
	w.Str(r.Policy)
	w.RawStr(`,"attrs":`)
	r.Attrs.write(&w)
	w.RawStr(`,"cost":`)
	w.Int64(r.Cost)
	writeText(&w, `,"id":`, r.ID)
	writeMillis(&w, `,"lease_ms":`, r.Lease)
	writeText(&w, `,"note":`, r.Note)
	w.ObjEnd()
	if !utf8.Valid(w.Buf[len(buf):]) {
		return buf, Errorf(ErrInvalid, "the request for %.140q holds text that is not valid UTF-8", r.Policy)
	}
	return w.Buf, nil
}

// AppendJSON appends the decision as a JSON object, with a "quota" member if
// that is asked for and there is one.
func (d *Decision) AppendJSON(buf []byte, withQuota bool) []byte {
	w := jx.Writer{Buf: buf}
	w.RawStr(`{"allowed":`)
	w.Bool(d.Allowed)
	if d.Replayed {
		w.RawStr(`,"replayed":true`)
	}
	writeText(&w, `,"code":`, string(d.Code))
	d.writeDetails(&w)
	if d.Remaining.Present {
		w.RawStr(`,"remaining":`)
		w.Int64(d.Remaining.N)
	}
	writeText(&w, `,"id":`, d.ID)
	writeMillis(&w, `,"lease_ms":`, d.Lease)
	if len(d.Shadow) > 0 {
		w.RawStr(`,"shadow":[`)
		for i := range d.Shadow {
			if i > 0 {
				w.Comma()
			}
			w.RawStr(`{"code":`)
			w.Str(string(d.Shadow[i].Code))
			d.Shadow[i].writeDetails(&w)
			w.ObjEnd()
		}
		w.ArrEnd()
	}
	if q := &d.Quota; withQuota && q.Limit != "" {
		writeText(&w, `,"quota":{"limit":`, q.Limit)
		w.RawStr(`,"size":`)
		w.Int64(q.Size)
		writeMillis(&w, `,"window_ms":`, q.Window)
		writeMillis(&w, `,"resets_in_ms":`, q.ResetsIn)
		w.ObjEnd()
	}
	w.ObjEnd()
	return w.Buf
}

func (d *Denial) writeDetails(w *jx.Writer) {
	writeText(w, `,"limit":`, d.Limit)
	writeText(w, `,"message":`, d.Message)
	writeMillis(w, `,"retry_after_ms":`, d.RetryAfter)
}

// AppendJSON appends the result's decision, or else its [Error].
func (r *Result) AppendJSON(buf []byte, withQuota bool) []byte {
	if r.Err == nil {
		return r.Decision.AppendJSON(buf, withQuota)
	}
	text, _ := json.Marshal(AsError(r.Err)) // three strings cannot fail
	return append(buf, text...)
}

// MarshalJSON writes the decision, or else the [Error].
func (r Result) MarshalJSON() ([]byte, error) { return r.AppendJSON(nil, false), nil }

// MarshalJSON writes an object whose members keep the list's order.
func (a Attrs) MarshalJSON() ([]byte, error) {
	var w jx.Writer
	a.write(&w)
	return w.Buf, nil
}

func (a Attrs) write(w *jx.Writer) {
	w.ObjStart()
	for i := range a {
		if i > 0 {
			w.Comma()
		}
		w.FieldStart(a[i].Name)
		w.Str(a[i].Value)
	}
	w.ObjEnd()
}

// MarshalJSON writes the number.
func (c Count) MarshalJSON() ([]byte, error) { return strconv.AppendInt(nil, c.N, 10), nil }

func writeText(w *jx.Writer, opening, text string) {
	if text != "" {
		w.RawStr(opening)
		w.Str(text)
	}
}

func writeMillis(w *jx.Writer, opening string, d Duration) {
	if d != 0 {
		w.RawStr(opening)
		// Rounded away from zero, so that a negative duration stays an error.
		if d < 0 {
			d = min(d, -Millisecond)
		}
		w.Int64(d.In(Millisecond))
	}
}
