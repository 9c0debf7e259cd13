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

// tailBytes is enough to tell a log that is one empty frame from any other.
const tailBytes = emptyFrameBytes + 1

// deleteExpired deletes those of a master's keys that have run out, unless they
// are written to meanwhile, and returns their number.
func (s *Store) deleteExpired(ctx context.Context, m *master, names []string) (deleted int) {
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
		idle := now.Sub(stamp(log(tail).version()).time())
		blocksLostSwap := len(tail) == emptyFrameBytes && idle <= takeBackWithin
		if idle <= sweepGrace || blocksLostSwap {
			continue
		}
		expired, toInspect := s.hasExpired(l, name, idle, longestID)
		if expired {
			deletions = append(deletions, swapOne(name, tail, write{action: doDelete}))
		} else if toInspect != nil {
			inspections = append(inspections, toInspect)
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

// hasExpired goes by a key's name and the time since its last write. Where those do not tell, it returns an inspection.
func (s *Store) hasExpired(l *layout, name string, idle, longestID engine.Duration) (expired bool, _ *inspection) {
	family, rest, _ := strings.Cut(strings.TrimPrefix(name, s.prefix), ":")
	switch family {
	case "fence":
		return idle > withGrace(engine.IDLifetime), nil
	case "home":
		return idle > withGrace(longestID), nil
	case "id":
		if idle > withGrace(longestID) {
			return true, nil
		}
		if idle <= withGrace(engine.IDLifetime) {
			return false, nil
		}
		hash, id, _ := strings.Cut(rest, "}")
		return false, &inspection{task: task{tag: tag(hash + "}")}, cell: persist.Cell{Key: id}}
	case "use":
		cell, hasMeter := l.usageCell(name)
		if !hasMeter { // a meter is dropped, or placed anew, only once none of its use is left
			return true, nil
		}
		lifetime, _ := s.replica.Lifetime(cell)
		expired = idle > withGrace(lifetime)
		if expired && l.meters[cell.Meter].DependsOnUse() {
			return false, &inspection{cell: cell}
		}
	}
	return expired, nil
}

// inspection loads a cell, and deletes it if it has run out.
type inspection struct {
	task
	cell    persist.Cell
	deletes bool
}

func (s *Store) inspect(ctx context.Context, all []*inspection) (deleted int) {
	tasks := make([]*task, len(all))
	for i, each := range all {
		each.ctx = ctx
		each.maintains = true
		each.needs = func(t *task) error {
			if each.cell.Meter > 0 && s.layout.meters[each.cell.Meter] == nil {
				return nil
			}
			return s.need(t, each.cell)
		}
		each.run = func(t *task) { each.deletes = s.dropIfExpired(t.cells[0]) }
		tasks[i] = &each.task
	}
	_ = s.do(tasks...) // the next sweep makes up for a failure
	for _, each := range all {
		if each.stored && each.deletes {
			deleted++
		}
	}
	return deleted
}

func (s *Store) dropIfExpired(c *cached) bool {
	lifetime, live := s.replica.Lifetime(c.Cell)
	// A receipt counts as live for as long as it is loaded.
	inUse := live && c.Meter > 0 || s.replica.Now().Sub(c.log.writtenAt()) <= withGrace(lifetime)
	if inUse || c.changed || len(c.log) == 0 {
		return false
	}
	s.replica.Drop(c.Cell)
	c.changed, c.rewrite = true, true
	return true
}
