package wire

import (
	"bytes"
	"slices"

	"github.com/sluice/sluice/engine"
)

// This is the fast path for reading what callers usually send and are answered. With
// the one for writing, it takes under a quarter of the library's time (BenchmarkCodec).
// It gives up at anything wrong or unknown, which the library then reads. So it
// words no error, and a new field works without a change here.

// fewAttrs is how many attributes are cheap to compare with each other.
const fewAttrs = 16

func scanRequest(data []byte, defaultCost int64) (engine.Request, bool) {
	req := engine.Request{Cost: defaultCost}
	s := scanner{text: string(data)}
	s.request(&req)
	return req, s.finished()
}

func scanSettlement(data []byte) (settlement engine.Settlement, ok bool) {
	s := scanner{text: string(data)}
	s.settlement(&settlement)
	return settlement, s.finished()
}

func scanRequests(data []byte) ([]engine.Request, bool) {
	// A request is usually two objects, and counting one byte is fast.
	expected := min(bytes.Count(data, []byte("{"))/2, engine.MaxBatch)
	s := scanner{text: string(data), attrs: make(engine.Attrs, 0, 2*expected)}
	reqs := scanList(&s, expected, func(req *engine.Request) {
		req.Cost = 1
		s.request(req)
	})
	return reqs, s.finished()
}

func scanSettlements(data []byte) ([]engine.Settlement, bool) {
	s := scanner{text: string(data)}
	settlements := scanList(&s, min(bytes.Count(data, []byte(`"id"`)), engine.MaxBatch), s.settlement)
	return settlements, s.finished()
}

func scanResults(data []byte, n int) ([]engine.Result, bool) {
	s := scanner{text: string(data)}
	results := scanList(&s, n, func(r *engine.Result) { s.decision(&r.Decision) })
	return results, s.finished() && len(results) == n
}

func scanSettled(data []byte, n int) ([]Settled, bool) {
	s := scanner{text: string(data)}
	results := scanList(&s, n, func(r *Settled) { s.recorded(&r.Recorded) })
	return results, s.finished() && len(results) == n
}

// scanList reads an array that is no longer than a batch.
func scanList[T any](s *scanner, expected int, read func(*T)) []T {
	var blank T
	items := make([]T, 0, expected)
	for more := s.open('[', ']'); more; more = s.next(']') {
		items = append(items, blank)
		read(&items[len(items)-1])
		s.require(len(items) <= engine.MaxBatch)
	}
	return items
}

func (s *scanner) request(req *engine.Request) {
	seen := make([]string, 0, 8)
	for more := s.open('{', '}'); more; more = s.next('}') {
		name := s.name()
		s.require(!slices.Contains(seen, name))
		seen = append(seen, name)
		switch name {
		case "policy":
			req.Policy = s.string()
		case "attrs":
			req.Attrs = s.attributes()
		case "cost":
			req.Cost = s.number()
		case "costs":
			req.Costs = s.costs()
		case "id":
			req.ID = s.string()
		case "lease_ms":
			req.Lease = s.millis()
		case "note":
			req.Note = s.string()
		case "wait_ms":
			req.Wait = s.millis()
		case "limits_wait":
			req.LimitsWait = s.bool()
		case "slots_only":
			req.SlotsOnly = s.bool()
		default:
			s.gaveUp = true
		}
	}
	s.require(req.Policy != "")
}

func (s *scanner) settlement(settlement *engine.Settlement) {
	seen := make([]string, 0, 4)
	for more := s.open('{', '}'); more; more = s.next('}') {
		name := s.name()
		s.require(!slices.Contains(seen, name))
		seen = append(seen, name)
		switch name {
		case "id":
			settlement.ID = s.string()
		case "cost":
			settlement.Cost = s.count()
		case "costs":
			settlement.Costs = s.costs()
		default:
			s.gaveUp = true
		}
	}
	s.require(settlement.ID != "")
}

func (s *scanner) costs() engine.Costs {
	costs := engine.Costs{}
	for more := s.open('{', '}'); more; more = s.next('}') {
		before := len(costs)
		name := s.name()
		costs[name] = s.number()
		s.require(len(costs) > before)
	}
	return costs
}

func (s *scanner) attributes() (attrs engine.Attrs) {
	start := len(s.attrs)
	for more := s.open('{', '}'); more; more = s.next('}') {
		name := s.name()
		s.require(len(attrs) < fewAttrs && !slices.ContainsFunc(attrs, func(a engine.Attr) bool { return a.Name == name }))
		s.attrs = append(s.attrs, engine.Attr{Name: name, Value: s.string()})
		attrs = slices.Clip(s.attrs[start:])
	}
	return attrs
}
