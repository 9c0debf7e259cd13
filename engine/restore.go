package engine

import (
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/codec"
)

var errMalformed = errors.New("malformed record")

// Restore loads stored state into a new engine that has no limits yet:
// snapshots by part, then whatever the journal adds to each. It keeps no
// reference to either.
func (e Host) Restore(snapshots []persist.Snapshot, journal []persist.Segment) error {
	entries, err := entriesByPart(snapshots, journal)
	if err != nil {
		return err
	}
	e.exclusively(func(now Time) {
		// Usage can only be read by the light of the limits.
		err = e.loadPart(rulesPart, entries[rulesPart], new(sync.Mutex))
		if err == nil {
			err = e.loadShards(entries)
		}
		e.restorePlaces(now)
	})
	e.serveWaiters()
	return err
}

func entriesByPart(snapshots []persist.Snapshot, journal []persist.Segment) ([][]entry, error) {
	if len(snapshots) != persist.Parts {
		return nil, fmt.Errorf("%d snapshots instead of %d", len(snapshots), persist.Parts)
	}
	entries := make([][]entry, persist.Parts)
	for i, s := range snapshots {
		err := eachEntry(s.Data, func(part int, e entry, _, _ int) { entries[part] = append(entries[part], e) })
		if err != nil {
			return nil, fmt.Errorf("snapshot %d: %w", i, err)
		}
	}
	for _, segment := range journal {
		err := eachEntry(segment.Data, func(part int, e entry, start, _ int) {
			if segment.From+persist.Position(start) >= snapshots[part].At {
				entries[part] = append(entries[part], e)
			}
		})
		if err != nil {
			return nil, fmt.Errorf("journal at %d: %w", segment.From, err)
		}
	}
	return entries, nil
}

func (e *Engine) loadShards(entries [][]entry) error {
	errs := make([]error, runtime.GOMAXPROCS(0))
	var overrides sync.Mutex
	var loaders sync.WaitGroup
	for first := range errs {
		loaders.Go(func() {
			for part := first; part < shardCount && errs[first] == nil; part += len(errs) {
				errs[first] = e.loadPart(part, entries[part], &overrides)
			}
		})
	}
	loaders.Wait()
	return errors.Join(errs...)
}

func (e *Engine) loadPart(part int, entries []entry, overrides *sync.Mutex) error {
	l := loader{e: e, part: part, overrides: overrides}
	for _, entry := range entries {
		if err := l.load(entry); err != nil {
			return fmt.Errorf("part %d: %w", part, err)
		}
	}
	return nil
}

// loader applies the entries of one part.
type loader struct {
	e    *Engine
	part int
	// overrides is shared with the other loaders, since those are indexed across parts.
	overrides *sync.Mutex
	in        codec.Reader
	charge    charge
}

func (l *loader) load(e entry) (err error) {
	if (e.op == opRules) != (l.part == rulesPart) {
		return errMalformed
	}
	l.in = codec.NewReader(e.fields)
	switch e.op {
	case opRules:
		err = l.e.loadRules(&l.in)
	case opStack:
		l.overrides.Lock()
		l.e.loadStack(&l.in)
		l.overrides.Unlock()
	case opReceipt:
		l.loadReceipt()
	case opNote:
		l.loadNote()
	case opPut, opAdd, opGiveBack, opTable, opReset:
		// A meter is dropped only after its use has run out.
		if m := l.e.rules.Load().byID[l.in.Int(tagMeter)]; m != nil {
			l.loadUsage(e.op, m)
		}
	default:
		return errMalformed
	}
	if err == nil && l.in.Bad() {
		return errMalformed
	}
	return err
}

// readKey checks that the key belongs in this part.
func (l *loader) readKey() (key string, at place, ok bool) {
	key = l.in.String(tagKey)
	at = placeOf(key, l.e.seed)
	l.in.Require(at.shard() == l.part)
	return key, at, !l.in.Bad()
}

func (l *loader) loadUsage(o op, m *meter) {
	if o == opReset {
		chosen, err := newSelector(readAttrs(&l.in, tagValue, nil).SplitLike())
		l.in.Require(err == nil)
		if !l.in.Bad() {
			m.removeChosen(l.part, chosen, func(string) {})
		}
		return
	}
	if o != opPut && o != opTable && !m.spec.listLike {
		l.in.Require(false)
		return
	}
	var grown int64
	m.changeTable(l.part, func(t usageTable) {
		if o != opTable {
			grown = l.loadCell(o, m, t)
			return
		}
		t.reserve(int(min(l.in.Int(tagCount), int64(l.in.Left()))))
		for range l.in.Each(tagValue) {
			grown += l.loadCell(opPut, m, t)
		}
	})
	m.memory.grow(grown)
}

// loadCell returns by how many bytes the key's usage grew outside the table.
func (l *loader) loadCell(o op, m *meter, t usageTable) (grown int64) {
	key, at, ok := l.readKey()
	if !ok {
		return 0
	}
	h, u := t.find(at.hash(), key)
	if u == nil {
		h, u = t.insert(at.hash(), key)
	}
	before := m.heapBytes(u)
	epoch := uint32(l.in.Bits(tagEpoch))
	h.setTier(m.tierNames.number(l.in.String(tagTier)))
	if o == opPut {
		u.decode(&l.in)
	} else {
		if h.epoch != epoch {
			u.expire(atOnce, never)
		}
		l.loadCharge(o, u)
	}
	h.epoch = epoch
	m.sawUse(u.used())
	return m.heapBytes(u) - before
}

func (l *loader) loadCharge(o op, u usage) {
	l.charge.decode(&l.in)
	if o == opAdd {
		u.add(&l.charge)
	} else {
		u.giveBack(&l.charge)
	}
}

func (l *loader) loadReceipt() {
	id, _, ok := l.readKey()
	if !ok {
		return
	}
	if sealed := l.in.Copy(tagValue); sealed != "" {
		l.e.putReceipt(id, sealedReceipt(sealed))
	} else {
		l.e.removeReceipt(id)
	}
}

func (l *loader) loadNote() {
	key, _, ok := l.readKey()
	if !ok {
		return
	}
	var value []byte
	for range l.in.Each(tagValue) {
		value = append([]byte{}, l.in.Rest()...)
	}
	l.e.setNote(key, value)
}
