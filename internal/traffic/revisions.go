package traffic

import (
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/stats"
	"github.com/sluice/sluice/internal/codec"
)

// Revisions is what a node knows of where its limits come from, and its engine does not.
type Revisions struct {
	Number int64
	// Changed has, for each limit, the revision that last changed it.
	Changed map[string]int64
	Trials  []Trial
}

// Trial is one that is not paused.
type Trial struct {
	Limit  string
	Fields []string
	Until  time.Time
}

// Explain tells each number's source its revision, and when its trial ends.
func (r Revisions) Explain(verdicts []engine.Verdict, now time.Time) {
	for _, v := range verdicts {
		for i := range v.Sources {
			source := &v.Sources[i]
			if source.Override == nil || source.Override.InFile {
				source.Revision = r.Changed[v.Limit]
			}
			for _, t := range r.Trials {
				if source.Override == nil && t.Limit == v.Limit && now.Before(t.Until) && t.gives(source) {
					source.TrialEndsIn = engine.Duration(t.Until.Sub(now))
				}
			}
		}
	}
}

func (t Trial) gives(source *engine.Source) bool {
	field := source.Field
	if source.Tier != "" {
		field = "caps." + source.Tier
	}
	return slices.ContainsFunc(t.Fields, func(name string) bool { return name == field || strings.HasPrefix(field, name+".") })
}

// pack keeps what concerns some limits. Each denial has a copy, so it names them only by their order.
func (r Revisions) pack(applied stats.Applied) string {
	buf := codec.BareInt(nil, r.Number)
	for limit := range applied.Limits() {
		var start, inner int
		buf, start = codec.Begin(buf, 1)
		buf = codec.Int(buf, 1, r.Changed[limit])
		for _, t := range r.Trials {
			if t.Limit == limit {
				buf, inner = codec.Begin(buf, 2)
				buf = codec.End(codec.Int(codec.Strings(buf, 1, t.Fields), 2, t.Until.UnixMilli()), inner)
			}
		}
		buf = codec.End(buf, start)
	}
	return string(buf)
}

func unpackRevisions(packed string, applied []engine.Verdict) Revisions {
	r := codec.NewReader(packed)
	revisions := Revisions{Number: r.BareInt(), Changed: map[string]int64{}}
	for _, v := range applied {
		own := codec.NewReader(r.String(1))
		revisions.Changed[v.Limit] = own.Int(1)
		for range own.Each(2) {
			revisions.Trials = append(revisions.Trials, Trial{v.Limit, own.Copies(1), time.UnixMilli(own.Int(2))})
		}
	}
	return revisions
}
