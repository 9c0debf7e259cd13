package fleet

import (
	"bytes"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/format1"
)

// cached is what this node last saw of one cell. An unknown cell is taken not
// to exist; if it does, the swap says so. All of it belongs to Store.mu.
type cached struct {
	persist.Cell
	name string
	log  log
	// loadedFor is the Store.generation under which the replica got the log.
	loadedFor int
	// expires is when the key is due to be swept from the store, as far as is known.
	expires time.Time
	// usedIn is the last round that needed the cell, and bytes its part in cacheUse.
	usedIn int
	bytes  int64

	// group is set from when a call uses the cell until the store has answered.
	group *group
	// heldUp is the round in which a call that needs the cell was put off, so
	// that later calls do not overtake it.
	heldUp int
	// yieldUntil is when another node's reservation lapses. reserved marks this node's own.
	yieldUntil time.Time
	reserved   bool

	// changed is set once calls have changed the cell. Unless the log is to be
	// rewritten, added holds what they add to it.
	changed, rewrite bool
	added            []byte
	// touched is set if the cell must get a new version even if it is not changed.
	touched bool
}

// cell returns the cache's entry for a cell under the given name, or nil while
// it is in use under another.
func (s *Store) cell(id persist.Cell, t tag) (*cached, error) {
	c := s.cells[id]
	if c == nil {
		name := s.layout.name(id, t)
		id.Key = name[len(name)-len(id.Key):] // which spares a copy, and a miss of the processor's cache
		c = &cached{Cell: id, name: name, loadedFor: s.generation, usedIn: s.round}
		s.cells[id] = c
		s.updateSize(c)
		return c, nil
	}
	c.usedIn = s.round
	name := c.name
	if id.Meter <= 0 || c.loadedFor != s.generation {
		name = s.layout.name(id, t)
	}
	switch {
	case c.group != nil && name != c.name:
		return nil, nil
	case c.group != nil:
		return c, nil
	case name != c.name || len(c.log) > 0 && s.roundAt.After(c.expires):
		c.name = name
		c.log = nil
		return c, s.reload(c)
	case c.loadedFor != s.generation:
		return c, s.reload(c)
	}
	return c, nil
}

// reload puts the replica back to the cached log. That also undoes what it
// expired under rules that turned out to be stale.
func (s *Store) reload(c *cached) error {
	c.loadedFor = s.generation
	if c.Meter >= 0 {
		s.replica.Drop(c.Cell)
	}
	return s.load(c, c.log)
}

func (s *Store) load(c *cached, l log) error {
	payloads, written, err := l.frames()
	s.saw(written)
	for i := 0; i < len(payloads) && err == nil && c.Meter >= 0; i++ {
		err = s.loadPayload(c.Cell, payloads[i])
	}
	if err != nil {
		s.forget(c)
		return engine.Errorf(engine.ErrUnavailable, "store %s: the key %q is damaged; delete it to start that key afresh", s.location, c.name)
	}
	return nil
}

func (s *Store) loadPayload(cell persist.Cell, payload []byte) (err error) {
	if format1.IsOld(payload) {
		payload, err = s.layout.converter.Log(payload)
	}
	if err != nil {
		return err
	}
	return s.replica.Load(cell, payload)
}

// forget is for a cell whose state in the store is not known.
func (s *Store) forget(c *cached) {
	c.log = nil
	c.endReservation()
	if c.Meter >= 0 {
		s.replica.Drop(c.Cell)
	}
}

func (c *cached) endReservation() {
	c.reserved = false
	c.yieldUntil = time.Time{}
}

// keepWrite is for a cell whose swap went through.
func (s *Store) keepWrite(c *cached, w write) {
	if w.action == doNothing {
		return
	}
	c.log = w.after(c.log)
	c.endReservation()
	if w.keptFor > 0 {
		c.expires = s.roundAt.Add(time.Duration(w.keptFor))
	}
}

// learn takes in what a failed swap told about a cell, and undoes this node's changes to it.
func (s *Store) learn(c *cached, n newerLog, reservation log) error {
	if len(n.log) > 0 || n.whole {
		c.endReservation()
		c.reserved = len(reservation) > 0 && bytes.Equal(n.log.version(), reservation.version())
		if n.log.endsWith(markReserved) && !c.reserved {
			c.yieldUntil = time.Now().Add(reservationLasts)
		}
	}
	var err error
	if n.whole {
		c.log = n.log
	} else {
		c.log = append(c.log, n.log...)
	}
	if n.whole || c.changed && (c.rewrite || !s.replica.Retract(c.Cell, c.added)) {
		err = s.reload(c)
	} else {
		err = s.load(c, n.log)
	}
	lifetime := engine.IDLifetime
	if c.Meter >= 0 {
		lifetime, _ = s.replica.Lifetime(c.Cell)
	}
	c.expires = time.Now().Add(time.Duration(withGrace(lifetime)))
	return err
}

// value returns the content of a cell that is not the engine's, or nil.
func (c *cached) value() []byte {
	if c.changed {
		return c.added
	}
	return c.log.lastPayload()
}

func (c *cached) setValue(value []byte) {
	c.changed = true
	c.added = value
}
