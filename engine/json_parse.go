package engine

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-faster/jx"
)

// ParseRequest reads one JSON request. A cost that is left out is 1. Unknown
// or repeated members and text that is not Unicode are errors.
func ParseRequest(data []byte) (Request, error) {
	var req Request
	p := newParser(data)
	p.request(&req)
	return req, p.finish()
}

// ParseRequests reads a JSON array of up to MaxBatch requests. The items that
// are wrong are left out of reqs, and their errors are in bad by position.
func ParseRequests(data []byte) (reqs []Request, bad map[int]error, err error) {
	p := newParser(data)
	reqs = make([]Request, 0, min(bytes.Count(data, []byte(`"policy"`)), MaxBatch))
	p.attrs = make(Attrs, 0, 2*cap(reqs))
	var tooMany bool
	p.array("a batch", func() {
		position := len(reqs) + len(bad)
		if tooMany = position == MaxBatch; tooMany {
			p.broken = io.ErrShortBuffer // stops the reading
			return
		}
		var req Request
		if p.request(&req); p.wrong == nil {
			reqs = append(reqs, req)
			return
		}
		if bad == nil {
			bad = map[int]error{}
		}
		bad[position], p.wrong = p.wrong, nil
	})
	if tooMany {
		return nil, nil, Errorf(ErrInvalid, "a batch can hold at most %d requests", MaxBatch)
	}
	return reqs, bad, p.finish()
}

// ParseResults reads the answer to a batch of n requests. It skips members
// that it does not know, which a newer server may send.
func ParseResults(data []byte, n int) ([]Result, error) {
	p := newParser(data)
	results := make([]Result, 0, n)
	p.array("the answer", func() {
		results = append(results, Result{})
		p.result(&results[len(results)-1])
	})
	if len(results) != n {
		p.reject("got %d answers to %d requests", len(results), n)
	}
	return results, p.finish()
}

// UnmarshalJSON reads an object of strings.
func (a *Attrs) UnmarshalJSON(data []byte) error {
	p := newParser(data)
	*a = p.attributes()
	return p.finish()
}

// UnmarshalJSON reads a number.
func (c *Count) UnmarshalJSON(data []byte) error {
	c.Present = string(data) != "null"
	return json.Unmarshal(data, &c.N)
}

func (p *parser) request(req *Request) {
	req.Cost = 1
	var seen uint8
	p.object("a request", func(name string) {
		var member uint8
		switch name {
		case "policy":
			member, req.Policy = 1<<0, p.text(name)
		case "attrs":
			member, req.Attrs = 1<<1, p.attributes()
		case "cost":
			member, req.Cost = 1<<2, p.integer(name, 1)
		case "id":
			member, req.ID = 1<<3, p.text(name)
		case "lease_ms":
			member, req.Lease = 1<<4, p.millis(name)
		case "note":
			member, req.Note = 1<<5, p.text(name)
		default:
			p.reject("unknown field %.40q: a request has policy, attrs, cost, id, lease_ms and note", name)
			p.raw()
		}
		if seen&member != 0 {
			p.reject("%s is given twice", name)
		}
		seen |= member
	})
	if req.Policy == "" {
		p.reject("the request names no policy")
	}
}

func (p *parser) attributes() Attrs {
	if p.json.Next() == jx.Null {
		p.raw()
		return nil
	}
	start := len(p.attrs)
	p.object("attrs", func(name string) {
		// The decoder has put U+FFFD in the place of any lone surrogate.
		if strings.ContainsRune(name, utf8.RuneError) {
			p.reject("attribute name %.40q is not valid Unicode", name)
		}
		p.attrs = append(p.attrs, Attr{name, p.text(name)})
	})
	attrs := p.attrs[start:len(p.attrs):len(p.attrs)]
	if len(attrs) == 0 {
		return nil
	}
	if name, twice := attrs.repeatedName(); twice {
		p.reject("attribute %.40q is given twice", name)
	}
	return attrs
}

func (a Attrs) repeatedName() (string, bool) {
	// Comparing neighbours needs a sorted copy, which only long lists repay.
	const short = 8
	reach := short
	if len(a) > short {
		a, reach = sortedByName(a), 1
	}
	for i := 1; i < len(a); i++ {
		if _, twice := a[max(i-reach, 0):i].lookup(a[i].Name); twice {
			return a[i].Name, true
		}
	}
	return "", false
}

func (p *parser) result(r *Result) {
	var failure Error
	d, decided := &r.Decision, false
	p.object("a decision", func(name string) {
		switch name {
		case "allowed":
			d.Allowed, decided = p.isTrue(), true
		case "replayed":
			d.Replayed = p.isTrue()
		case "remaining":
			d.Remaining = Count{N: p.integer(name, 0), Present: true}
		case "id":
			d.ID = p.text(name)
		case "lease_ms":
			d.Lease = p.millis(name)
		case "shadow":
			p.array(name, func() {
				var denial Denial
				p.object(name, func(name string) { p.denialMember(&denial, name) })
				d.Shadow = append(d.Shadow, denial)
			})
		case "quota":
			p.object(name, func(name string) { p.quotaMember(&d.Quota, name) })
		case "fault":
			failure.Fault = Fault(p.text(name))
		case "error":
			failure.Message = p.text(name)
		case "field":
			failure.Field = p.text(name)
		default:
			p.denialMember(&d.Denial, name)
		}
	})
	switch {
	case failure.Fault != "":
		*r = Result{Err: new(failure)}
	case !decided:
		p.reject("an answer is neither a decision nor an error")
	}
}

func (p *parser) denialMember(d *Denial, name string) {
	switch name {
	case "code":
		d.Code = Code(p.text(name))
	case "limit":
		d.Limit = p.text(name)
	case "message":
		d.Message = p.text(name)
	case "retry_after_ms":
		d.RetryAfter = p.millis(name)
	default:
		p.raw()
	}
}

func (p *parser) quotaMember(q *Quota, name string) {
	switch name {
	case "limit":
		q.Limit = p.text(name)
	case "size":
		q.Size = p.integer(name, 0)
	case "window_ms":
		q.Window = p.millis(name)
	case "resets_in_ms":
		q.ResetsIn = p.millis(name)
	default:
		p.raw()
	}
}
