package node

import (
	"context"
	"math"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/engine/stats"
)

// Alerter is told of this node's calls while their callers wait, so it must
// return quickly, and copy the text that it keeps.
type Alerter interface {
	Denied(limit string, key engine.Attrs, shadow bool)
	Crossed(w engine.Warning, key engine.Attrs)
	Banned(ban engine.StartedBan)
	Health() admin.AlertHealth
}

// alertOnTake is for a decision that still has its trace.
func (n *Node) alertOnTake(attrs engine.Attrs, d *engine.Decision) {
	if n.alerts == nil || d.Trace == nil {
		return
	}
	if !d.Replayed {
		n.alertOnCrossings(attrs, d.Warnings)
	}
	for _, ban := range d.Trace.Bans {
		n.alerts.Banned(ban)
	}
}

func (n *Node) alertOnCrossings(attrs engine.Attrs, warnings []engine.Warning) {
	for _, w := range warnings {
		if w.Crossed && n.alerts != nil {
			n.alerts.Crossed(w, n.rules.Key(w.Limit, attrs))
		}
	}
}

// Condition is what may need an alert, though no call causes it.
type Condition struct {
	StoreError string
	// FileError is set while the policies file cannot be read or parsed.
	FileError string
	// TrialEnds are in order. On a shared store, any node may have recorded them.
	TrialEnds  []admin.Change
	LastChange int64
}

// NoChanges asks [Node.Condition] for none of the history so far.
const NoChanges = math.MaxInt64

// Condition has the trials that ended after a change. It looks at no key, and never waits for the store.
func (n *Node) Condition(afterChange int64) Condition {
	s := n.state()
	c := Condition{StoreError: n.store.Health().Error, FileError: n.file.fault(n), LastChange: s.Last}
	if s.Last <= afterChange {
		return c
	}
	for e := range n.entries(s) {
		if e.ID <= afterChange {
			break
		}
		if e.Kind == admin.ChangeTrialEnd {
			c.TrialEnds = append(c.TrialEnds, e.Change)
		}
	}
	slices.Reverse(c.TrialEnds)
	return c
}

// Fullness counts the keys that are near their cap. Of a shared store, it knows those in this node's cache.
func (n *Node) Fullness(ctx context.Context) ([]stats.Fullness, error) { return n.rules.Fullness(ctx) }
