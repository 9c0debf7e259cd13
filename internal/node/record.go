package node

import (
	"context"
	"time"

	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/traffic"
)

// keepRecord makes the record of calls outlive the node, if the options give it a shelf.
func (n *Node) keepRecord(opts Options) {
	if opts.Record.Shelf != nil && !opts.Record.Off {
		n.rules.KeepEvidence()
	}
	n.traffic.Keep(opts.Record, traffic.Owner{
		Limits: n.rules.Limits, Revisions: n.revisions, Plan: n.rules.Plan, Health: n.store.Health, Stays: opts.Watch, Log: n.log, Warn: opts.Warn,
	})
}

func (n *Node) revisions() traffic.Revisions {
	s, now, date := n.state(), n.rules.Now(), n.rules.Wall()
	r := traffic.Revisions{Number: s.Revision, Changed: s.Changed}
	for _, t := range s.Trials {
		var fields []string
		for _, f := range t.Fields {
			fields = append(fields, f.Name)
		}
		if !t.Paused {
			r.Trials = append(r.Trials, traffic.Trial{Limit: t.Limit, Fields: fields, Until: date.Add(time.Duration(t.Until.Sub(now)))})
		}
	}
	return r
}

// Log returns one page of past calls.
func (n *Node) Log(ctx context.Context, q admin.LogQuery) (admin.LogPage, error) {
	return n.traffic.Log(ctx, q, n.rules.Limits())
}

// Series returns totals over time.
func (n *Node) Series(ctx context.Context, q admin.SeriesQuery) (admin.Series, error) {
	return n.traffic.Series(ctx, q)
}

// FlushRecord stores all calls so far, as happens every second anyway. A
// simulation that calls it every 100,000 calls or so loses none, however fast it is.
func (n *Node) FlushRecord(ctx context.Context) error { return n.traffic.Flush(ctx) }
