package fleet

import (
	"context"
	"strings"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
)

// sweepGrace is how long a key stays after its use must have run out. It covers
// edits that are on their way, and nodes that differ a little on the time.
const sweepGrace = engine.Minute

func withGrace(lifetime engine.Duration) engine.Duration {
	return max(lifetime, lifetime+sweepGrace) // which saturates
}

// sweptKey is a key in the store with the end of its log.
type sweptKey struct {
	name string
	tail log
	// idle is the time since its last write.
	idle engine.Duration
}

// tailBytes is enough to tell a log that is one empty frame from any other.
const tailBytes = emptyFrameBytes + 1

// deleteSpent deletes those of a master's keys that have run out, unless they
// are written to meanwhile, and returns their number.
func (s *Store) deleteSpent(ctx context.Context, m *master, names []string) (deleted int) {
	l, now, current := s.rulesAsOfNow()
	if !current {
		return 0
	}
	longestID := max(engine.IDLifetime, s.replica.LongestLease())
	tails := askEach(ctx, m, names, func(b valkey.Builder, name string) valkey.Completed {
		return b.Getrange().Key(name).Start(-tailBytes).End(-1).Build()
	})
	var deletions []*swap
	var inspections []*inspection
	for i, name := range names {
		tail, _ := tails[i].AsBytes() // one that has gone or moved is passed over
		if len(tail) < emptyFrameBytes {
			continue
		}
		k := sweptKey{name, tail, now.Sub(stamp(log(tail).version()).time())}
		if k.idle <= sweepGrace || len(tail) == emptyFrameBytes && k.idle <= takeBackWithin { // which fences off a lost swap
			continue
		}
		spent, look := s.isSpent(l, k, longestID)
		if spent {
			deletions = append(deletions, swapOne(name, k.tail, write{action: doDelete}))
		} else if look != nil {
			inspections = append(inspections, look)
		}
	}
	s.send(deletions...)
	for _, d := range deletions {
		if d.outcome == stored {
			deleted++
		}
	}
	return deleted + s.inspect(ctx, inspections)
}

// rulesAsOfNow returns a time at which this node had the store's rules, to within
// the grace. What had run out by then stays so under any later edit.
func (s *Store) rulesAsOfNow() (_ *layout, now engine.Time, current bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now = s.replica.Now()
	return s.layout, now, len(s.layout.meters) > 0 && time.Since(s.rulesReadAt) <= rulesReachAll
}

// isSpent goes by a key's name and age. Where those do not tell, it returns an inspection.
func (s *Store) isSpent(l *layout, k sweptKey, longestID engine.Duration) (spent bool, _ *inspection) {
	family, rest, _ := strings.Cut(strings.TrimPrefix(k.name, s.prefix), ":")
	switch family {
	case "fence":
		return k.idle > withGrace(engine.IDLifetime), nil
	case "home":
		return k.idle > withGrace(longestID), nil
	case "id":
		if k.idle > withGrace(longestID) || k.idle <= withGrace(engine.IDLifetime) {
			return k.idle > withGrace(longestID), nil
		}
		hash, id, _ := strings.Cut(rest, "}")
		return false, &inspection{task: task{tag: tag(hash + "}")}, cell: persist.Cell{Key: id}}
	case "use":
		cell, hasMeter := l.usageCell(k.name)
		if !hasMeter { // a meter is dropped, or placed anew, only once none of its use is left
			return true, nil
		}
		lifetime, _ := s.replica.Lifetime(cell)
		spent = k.idle > withGrace(lifetime)
		if spent && l.meters[cell.Meter].DependsOnUse() {
			return false, &inspection{cell: cell}
		}
	}
	return spent, nil
}

// inspection loads a cell, and deletes it if it has run out.
type inspection struct {
	task
	cell    persist.Cell
	deletes bool
}

func (s *Store) inspect(ctx context.Context, all []*inspection) (deleted int) {
	tasks := make([]*task, len(all))
	for i, look := range all {
		look.ctx = ctx
		look.maintains = true
		look.needs = func(t *task) error {
			if look.cell.Meter > 0 && s.layout.meters[look.cell.Meter] == nil {
				return nil
			}
			return s.need(t, look.cell)
		}
		look.run = func(t *task) { look.deletes = s.dropIfSpent(t.cells[0]) }
		tasks[i] = &look.task
	}
	s.do(tasks...)
	for _, look := range all {
		if look.stored && look.deletes {
			deleted++
		}
	}
	return deleted
}

func (s *Store) dropIfSpent(c *cached) bool {
	lifetime, live := s.replica.Lifetime(c.Cell)
	_, written, _ := c.log.frames() // it was checked when loaded
	// A receipt counts as live for as long as it is loaded.
	inUse := live && c.Meter > 0 || s.replica.Now().Sub(written) <= withGrace(lifetime)
	if inUse || c.changed || len(c.log) == 0 {
		return false
	}
	s.replica.Drop(c.Cell)
	c.changed, c.rewrite = true, true
	return true
}
