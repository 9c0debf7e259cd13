package node

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/dustin/go-humanize/english"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/internal/show/bom"
)

// limitChange lacks before for a new limit, and after for a removed one.
type limitChange struct {
	name          string
	before, after *engine.Limit
}

// startsAfresh is for a change that has both before and after.
func (c limitChange) startsAfresh() bool {
	return !c.before.SharesUsage(*c.after)
}

func compare(before, after []engine.Limit) (changes []limitChange) {
	old := map[string]*engine.Limit{}
	for i := range before {
		old[before[i].Name] = &before[i]
	}
	for i, l := range after {
		if c := (limitChange{l.Name, old[l.Name], &after[i]}); c.before == nil || len(c.steps()) > 0 {
			changes = append(changes, c)
		}
		delete(old, l.Name)
	}
	for _, l := range before {
		if old[l.Name] != nil {
			changes = append(changes, limitChange{l.Name, old[l.Name], nil})
		}
	}
	return changes
}

func summarize(changes []limitChange) string {
	const shown = 3
	var parts []string
	for _, c := range changes[:min(len(changes), shown)] {
		parts = append(parts, c.String())
	}
	if more := len(changes) - shown; more > 0 {
		parts = append(parts, "and "+show.Plural(int64(more), "more limit"))
	}
	return cmp.Or(strings.Join(parts, "; "), "no limit changed")
}

func (c limitChange) String() string {
	switch {
	case c.before == nil:
		return fmt.Sprintf("added %s (%s, %s)", c.name, c.after.Kind, show.LimitRule(*c.after))
	case c.after == nil:
		return "removed " + c.name
	}
	return c.name + ": " + strings.Join(c.steps(), ", ")
}

// steps is for a change that has both before and after.
func (c limitChange) steps() (steps []string) {
	steps = show.Changes(c.before, c.after)
	if !reflect.DeepEqual(c.before.Overrides, c.after.Overrides) {
		steps = append(steps, "overrides changed")
	}
	return steps
}

func warn(changes []limitChange) (warnings []string) {
	for _, c := range changes {
		if c.after == nil {
			continue
		}
		if c.after.Off() {
			warnings = append(warnings, fmt.Sprintf("%s is off: it counts nothing until %s above 0", c.name, missingRates(*c.after)))
		}
		if c.before != nil && c.startsAfresh() {
			warnings = append(warnings, c.name+" starts counting afresh, since usage belongs to a limit's kind, per and counts")
		}
	}
	return warnings
}

// missingRates names what an off limit needs, with its verb.
func missingRates(l engine.Limit) string {
	var names []string
	for _, f := range engine.Fields() {
		if f.Rate && f.UsedBy(l.Kind) && !f.GivenIn(&l) {
			names = append(names, f.Name)
		}
	}
	return show.List(names) + " " + english.PluralWord(len(names), "is", "are")
}

const maxDiffBytes = 64 << 10

func diff(before, after []byte) string {
	lines := strings.NewReplacer("\r\n", "\n", bom.Mark, "")
	unified := udiff.Unified("", "", lines.Replace(string(before)), lines.Replace(string(after)))
	if _, hunks, found := strings.Cut(unified, "@@"); found {
		unified = "@@" + hunks
	}
	if len(unified) > maxDiffBytes {
		unified = unified[:strings.LastIndexByte(unified[:maxDiffBytes], '\n')+1] + "@@ the rest is left out @@\n"
	}
	return unified
}
