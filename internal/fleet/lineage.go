package fleet

import (
	"bytes"
	"context"
	"fmt"

	"github.com/sluice/sluice/engine"
)

// A server that has missed changes cannot know that, and may be promoted all the
// same: the old master before it has rejoined, or a replica that no longer counts.
//
// So each master keeps a log with an entry for every term, which lasts while it
// has the same replication history and number of replicas. A running node has
// the entry confirmed like any change, and remembers it. A later master that lacks
// the entry lacks that term's changes. The node notes that on it, so that all refuse it.
const (
	maxTerms  = 64
	staleTerm = "stale"
)

type term struct {
	entry stamp
	// run and shard name the last server that had the entry, or is known to lack it.
	run, shard string
}

func (m *master) termWith(entry stamp) term {
	t := term{entry: entry, run: m.info["run_id"]}
	if m.shard != nil {
		t.shard = m.shard.id
	}
	return t
}

// lacks reports whether a master with this log has missed changes of a term.
func (m *master) lacks(known term, terms log) bool {
	own := m.termWith(nil)
	if known.entry == nil || known.run == own.run {
		return false
	}
	if m.wasPromoted() {
		return !terms.has(known.entry)
	}
	// One that restarts empty has no old state to mislead with, and starts afresh.
	names, _, _ := terms.frames() // a damaged log has none, and is replaced
	if len(names) == 0 || bytes.HasPrefix(names[0], []byte(own.run)) {
		return false
	}
	restartedFromSnapshot := m.info["aof_enabled"] != "1" && own.shard == known.shard
	return restartedFromSnapshot || !terms.has(known.entry)
}

// checkLineage marks a master as stale if it has missed changes.
func (c *conn) checkLineage(ctx context.Context, m *master) error {
	if !m.hasSlots() || c.opts.Sync > 0 {
		return nil
	}
	key := c.keyIn("lineage", m.owns)
	terms, err := getValue(ctx, m, key)
	if errorCode(err) != "" { // its slot is on the move, or the cluster is down
		return nil
	}
	if err != nil {
		return err
	}
	remembered, _ := c.terms.Load(key)
	known, _ := remembered.(term)
	if m.lacks(known, terms) || lastTerm(terms) == staleTerm {
		m.stale = c.staleError(m, key)
	}
	if c.opts.Stays && !c.opts.ReadOnly {
		c.keepLineage(m, key, terms, known)
	}
	return nil
}

// keepLineage leaves whatever fails to the next check.
func (c *conn) keepLineage(m *master, key string, terms log, known term) {
	if m.stale != nil {
		isMarked := lastTerm(terms) == staleTerm
		if !isMarked {
			_, outcome := c.enterTerm(m, key, terms, staleTerm)
			isMarked = outcome == stored || outcome == unconfirmed
		}
		if isMarked {
			c.terms.Store(key, m.termWith(known.entry))
		}
		return
	}
	name := fmt.Sprint(m.info["run_id"], " ", m.info["master_replid"], " ", m.waitFor)
	if m.unsafe != nil || m.behind != nil || lastTerm(terms) == name && bytes.Equal(terms.version(), known.entry) {
		return
	}
	entry, outcome := c.enterTerm(m, key, terms, name)
	if outcome == stored {
		c.terms.Store(key, m.termWith(entry))
	}
}

func lastTerm(terms log) string { return string(terms.lastPayload()) }

// enterTerm adds an entry unless the log ends with it, and has that confirmed.
func (c *conn) enterTerm(m *master, key string, terms log, name string) (stamp, outcome) {
	var w write
	if lastTerm(terms) != name {
		var stamps stamper
		stamps.rename()
		w = write{action: doSet, frame: stamps.appendFrame(terms.lastFrames(maxTerms-1), []byte(name), 0, markWrite)}
	}
	s := swapOne(key, terms, w)
	// The master is not among those checked yet, so this cannot go through send.
	c.sendTo(m, []*scriptCall{{swaps: []*swap{s}, keys: []string{key}, withSource: true}})
	return stamp(w.after(terms).version()), s.outcome
}

func (c *conn) staleError(m *master, key string) error {
	return engine.Errorf(engine.ErrUnavailable, "store %s: the master %s lacks changes that were answered, since it was promoted before it had caught up, or restarted from a snapshot. "+
		"Make the server that has them the master again, or accept the loss by running DEL %s on this one", c.location, m.address, key)
}
