package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
)

func (l *logRun) writePastEvent(e admin.Event) {
	writeEvent(l.out, e, "2006-01-02 "+clockLayout)
	if e.Repeats > 0 {
		fmt.Fprintf(l.out, "    and %s more like it, until %s\n", show.Count(e.Repeats), e.Last.Local().Format(clockLayout))
	}
	if e.Why == nil {
		return
	}
	for _, v := range e.Why.Limits {
		if l.explains {
			writeVerdict(l.out, v)
		} else if v.Denial != nil {
			fmt.Fprintln(l.out, "   ", show.Text(sumUpVerdict(v)))
		}
	}
	if l.explains {
		fmt.Fprintln(l.out)
	}
}

// sumUpVerdict gives in one line what writeVerdict gives in several.
func sumUpVerdict(v engine.Verdict) string {
	parts := []string{v.Limit + ": used " + describeUsage(v.Usage)}
	values := show.Numbers(v.Numbers)
	var fields []string
	for i, source := range v.Sources {
		if value := values.Get(source.Field); value != "" || source.Override != nil {
			fields = append(fields, strings.TrimSpace(source.Field+" "+value))
		}
		origin := show.Origin(source)
		if len(fields) > 0 && (i+1 == len(v.Sources) || show.Origin(v.Sources[i+1]) != origin) {
			parts = append(parts, show.List(fields)+" "+origin)
			fields = nil
		}
	}
	return strings.Join(parts, "; ")
}

func (l *logRun) tellWhatIsMissing(hasEarlier bool) {
	var stopped time.Duration
	var told []admin.Gap
	slices.SortStableFunc(l.gaps, func(a, b admin.Gap) int { return a.Since.Compare(b.Since) })
	for _, g := range l.gaps {
		// One that lies across two pages has come in two parts.
		goesOn := func(t admin.Gap) bool { return t.Lacks == g.Lacks && t.Cause == g.Cause && !t.Until.Before(g.Since) }
		if g.Cause == admin.GapStopped {
			stopped += g.Until.Sub(g.Since)
		} else if i := slices.IndexFunc(told, goesOn); i < 0 {
			told = append(told, g)
		} else if g.Until.After(told[i].Until) {
			told[i].Until = g.Until
		}
	}
	for _, g := range told {
		l.notice("%s", show.Gap(g))
	}
	// Between one-shot commands nothing runs, and nothing is missing.
	if stopped > 0 && !l.query.Since.IsZero() {
		l.notice("for at least %s of that time no sluice was running, or it kept no record", show.Wait(engine.Duration(stopped)))
	}
	if l.overhangs {
		l.notice("some merged denials also count calls just outside the range: --json without --denied gives each call")
	}
	if l.printed == 0 {
		l.notice("the record has no such call")
	} else if hasEarlier && !l.json {
		l.notice("there may be earlier calls: see them with --since or -n")
	}
}
