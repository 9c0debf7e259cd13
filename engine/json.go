package engine

import (
	"encoding/json"
	"strconv"

	"github.com/go-faster/jx"
	"github.com/go-json-experiment/json/jsontext"
)

// Requests and decisions are written by hand, since reflection would cost more
// than deciding does. A test holds this against the struct tags.

// AppendJSON appends the request as a JSON object. It refuses text that is not
// UTF-8, which JSON cannot carry without making two keys one.
func (r *Request) AppendJSON(buf []byte) ([]byte, error) {
	w := jsonWriter{buf: buf}.raw(`{"policy":`).quoted(r.Policy).raw(`,"attrs":`).attrs(r.Attrs).integer(`,"cost":`, r.Cost).
		text(`,"id":`, r.ID).millis(`,"lease_ms":`, r.Lease).text(`,"note":`, r.Note).raw("}")
	if w.repaired {
		return buf, Errorf(ErrInvalid, "the request for %.140q holds text that is not valid UTF-8", r.Policy)
	}
	return w.buf, nil
}

// AppendJSON appends the decision as a JSON object, with a "quota" member if
// that is asked for and there is one.
func (d *Decision) AppendJSON(buf []byte, withQuota bool) []byte {
	w := jsonWriter{buf: strconv.AppendBool(append(buf, `{"allowed":`...), d.Allowed)}
	if d.Replayed {
		w = w.raw(`,"replayed":true`)
	}
	w = w.text(`,"code":`, string(d.Code)).details(&d.Denial)
	if d.Remaining.Present {
		w = w.integer(`,"remaining":`, d.Remaining.N)
	}
	w = w.text(`,"id":`, d.ID).millis(`,"lease_ms":`, d.Lease)
	if len(d.Shadow) > 0 {
		opening := `,"shadow":[`
		for i := range d.Shadow {
			w = w.raw(opening).raw(`{"code":`).quoted(string(d.Shadow[i].Code)).details(&d.Shadow[i]).raw("}")
			opening = ","
		}
		w = w.raw("]")
	}
	if q := &d.Quota; withQuota && q.Limit != "" {
		w = w.text(`,"quota":{"limit":`, q.Limit).integer(`,"size":`, q.Size).
			millis(`,"window_ms":`, q.Window).millis(`,"resets_in_ms":`, q.ResetsIn).raw("}")
	}
	return w.raw("}").buf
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

// MarshalJSON writes an object whose members keep the list's order. Bytes that
// are not UTF-8 stay as they are, so that no two keys are ever written alike.
func (a Attrs) MarshalJSON() ([]byte, error) {
	var e jx.Encoder
	e.ObjStart()
	for _, attr := range a {
		e.FieldStart(attr.Name)
		e.Str(attr.Value)
	}
	e.ObjEnd()
	return e.Bytes(), nil
}

// MarshalJSON writes the number.
func (c Count) MarshalJSON() ([]byte, error) { return strconv.AppendInt(nil, c.N, 10), nil }

// jsonWriter is passed by value, which lets its buffer stay on a caller's stack.
type jsonWriter struct {
	buf []byte
	// repaired is set once bytes that are not UTF-8 have been replaced.
	repaired bool
}

func (w jsonWriter) raw(text string) jsonWriter {
	w.buf = append(w.buf, text...)
	return w
}

func (w jsonWriter) quoted(text string) jsonWriter {
	buf, err := jsontext.AppendQuote(w.buf, text)
	return jsonWriter{buf, w.repaired || err != nil}
}

func (w jsonWriter) integer(opening string, n int64) jsonWriter {
	w.buf = strconv.AppendInt(append(w.buf, opening...), n, 10)
	return w
}

// text writes a member unless it is empty.
func (w jsonWriter) text(opening, text string) jsonWriter {
	if text == "" {
		return w
	}
	return w.raw(opening).quoted(text)
}

// millis writes a member unless it is zero.
func (w jsonWriter) millis(opening string, d Duration) jsonWriter {
	switch {
	case d == 0:
		return w
	case d < 0: // rounding up must not make it valid
		d = min(d, -Millisecond)
	}
	return w.integer(opening, d.In(Millisecond))
}

func (w jsonWriter) details(d *Denial) jsonWriter {
	return w.text(`,"limit":`, d.Limit).text(`,"message":`, d.Message).millis(`,"retry_after_ms":`, d.RetryAfter)
}

func (w jsonWriter) attrs(a Attrs) jsonWriter {
	w = w.raw("{")
	for i := range a {
		if i > 0 {
			w = w.raw(",")
		}
		w = w.quoted(a[i].Name).raw(":").quoted(a[i].Value)
	}
	return w.raw("}")
}
