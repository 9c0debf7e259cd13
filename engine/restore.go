package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"sync"
)

var errMalformed = errors.New("malformed record")

// Restore loads stored state into a new engine that has no limits yet:
// snapshots by part, then whatever the journal adds to each. It keeps no
// reference to either.
func (e *Engine) Restore(snapshots []Snapshot, journal []Segment) error {
	if len(snapshots) != Parts {
		return fmt.Errorf("%d snapshots instead of %d", len(snapshots), Parts)
	}
	var entries [Parts][]string
	add := func(part int, entry string) { entries[part] = append(entries[part], entry) }
	for part, s := range snapshots {
		if err := eachEntry(s.Data, func(_, _ int, entry string) { add(part, entry) }); err != nil {
			return fmt.Errorf("snapshot %d: %w", part, err)
		}
	}
	for _, segment := range journal {
		err := eachEntry(segment.Data, func(offset, part int, entry string) {
			if segment.From+Position(offset) >= snapshots[part].At {
				add(part, entry)
			}
		})
		if err != nil {
			return fmt.Errorf("journal at %d: %w", segment.From, err)
		}
	}

	e.lockAll()
	defer e.unlockAll()
	// Each entry of the rules is whole, and usage can only be read by their light.
	var shared sync.Mutex
	rules := entries[rulesPart]
	if err := e.loadPart(rulesPart, rules[max(len(rules)-1, 0):], &shared); err != nil {
		return err
	}
	errs := make([]error, runtime.GOMAXPROCS(0))
	var loaders sync.WaitGroup
	for first := range errs {
		loaders.Go(func() {
			for part := first; part < shardCount && errs[first] == nil; part += len(errs) {
				errs[first] = e.loadPart(part, entries[part], &shared)
			}
		})
	}
	loaders.Wait()
	return errors.Join(errs...)
}

func eachEntry(data []byte, visit func(offset, part int, entry string)) error {
	for r := (reader{rest: view(data)}); r.rest != ""; {
		offset := len(data) - len(r.rest)
		part, entry := r.int(), r.string()
		if r.bad || part >= Parts || entry == "" {
			return errMalformed
		}
		visit(offset, int(part), entry)
	}
	return nil
}

func (e *Engine) loadPart(part int, entries []string, shared *sync.Mutex) error {
	l := loader{e: e, part: part}
	for _, entry := range entries {
		// Overrides are indexed across parts.
		if op(entry[0]) == opStack {
			shared.Lock()
		}
		err := l.load(entry)
		if op(entry[0]) == opStack {
			shared.Unlock()
		}
		if err != nil {
			return fmt.Errorf("part %d: %w", part, err)
		}
	}
	return nil
}

// loader applies the entries of one part.
type loader struct {
	e    *Engine
	part int
	reader
	charge charge
}

func (l *loader) load(entry string) error {
	o := op(entry[0])
	l.reader = reader{rest: entry[1:]}
	switch l.require((o == opRules) == (l.part == rulesPart)); {
	case l.bad:
	case o == opRules:
		return l.e.loadRules(l.rest)
	case o == opReceipt:
		l.loadReceipt()
	case o == opStack:
		l.loadStack()
	case o == opNote:
		if key := l.string(); l.locate(key) && l.bool() {
			l.e.setNote(key, append([]byte{}, l.rest...))
		} else if !l.bad {
			l.e.setNote(key, nil)
		}
	default:
		// A meter is dropped only after its use has run out.
		if m := l.e.rules.Load().byID[l.int()]; m != nil {
			l.loadUsage(o, m)
		}
	}
	if l.bad {
		return errMalformed
	}
	return nil
}

// locate checks that a key belongs in this part.
func (l *loader) locate(key string) bool {
	l.require(placeOf(key, l.e.seed).shard() == l.part)
	return !l.bad
}

func (l *loader) loadUsage(o op, m *meter) {
	switch o {
	case opPut, opAdd, opGiveBack:
		if l.loadCell(o, m) {
			m.keys.Add(1)
		}
	case opTable:
		count, added := l.count(), int64(0)
		m.table(l.part).reserve(count)
		for ; count > 0 && !l.bad; count-- {
			if l.loadCell(opPut, m) {
				added++
			}
		}
		m.keys.Add(added)
	case opReset:
		match := l.attrs(nil)
		m.filter(l.part, func(key string, _ *head, _ usage) bool { return !m.matches(key, match) })
	default:
		l.require(false)
	}
}

// loadCell reports whether it added a key.
func (l *loader) loadCell(o op, m *meter) (added bool) {
	key, epoch := l.string(), uint32(l.int())
	at := placeOf(key, l.e.seed)
	if l.require(at.shard() == l.part); l.bad {
		return false
	}
	h, u := m.find(at, key)
	if added = u == nil; added {
		h, u = m.table(l.part).insert(at.hash(), key)
	}
	if o == opPut {
		u.decode(&l.reader)
	} else {
		if h.epoch != epoch {
			u.settle(instantly, never)
		}
		if l.charge.decode(&l.reader, o, m.spec); o == opAdd {
			u.add(&l.charge)
		} else {
			u.giveBack(&l.charge)
		}
	}
	h.epoch = epoch
	return added
}

func (l *loader) loadReceipt() {
	id := l.string()
	if !l.locate(id) {
		return
	}
	if l.rest == "" {
		l.e.removeReceipt(id)
	} else if l.e.putReceipt(id, sealedReceipt([]byte(l.rest))) {
		l.e.ids.Add(1)
	}
}

func (l *loader) loadStack() {
	limit, match, stack := decodeStack(&l.reader)
	for i := range stack {
		l.e.sawChange(stack[i].from)
		if until := stack[i].until; until != forever && until.Seq != 0 {
			l.e.sawChange(until)
		}
	}
	if !l.bad {
		b, ref := l.e.locate(limit, match)
		b.store(ref, stack, l.e.seed)
	}
}

func (e *Engine) sawChange(at moment) {
	e.lastChange = moment{max(e.lastChange.At, at.At), max(e.lastChange.Seq, at.Seq)}
}

// loadRules replaces the meters' definitions, and keeps the usage of those that stay.
func (e *Engine) loadRules(text string) error {
	var stored storedRules
	if err := json.Unmarshal([]byte(text), &stored); err != nil {
		return fmt.Errorf("%w: %w", errMalformed, err)
	}
	meters := make([]*meter, len(stored.Meters))
	for i, s := range stored.Meters {
		if err := s.Limit.Validate(); err != nil {
			return fmt.Errorf("%w: %s", errMalformed, err.Error())
		}
		m := e.rules.Load().byID[s.ID]
		if m == nil || !m.isFor(s.Limit) {
			m = newMeter(s.ID, s.Limit)
		}
		m.define(s.Limit, s.Retired, moment{})
		m.past, meters[i] = s.Past, m
		for _, era := range s.Past {
			e.sawChange(era.Until)
		}
	}
	e.rules.Store(indexRules(meters, stored.LastID))
	e.bindShapes()
	return nil
}
