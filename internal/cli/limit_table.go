package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show"
)

// limitTable has a row for each limit, and under it what would not fit a column.
type limitTable struct {
	rows table
	// details has an entry for each row.
	details []string
}

func newLimitTable(moreHeadings ...string) *limitTable {
	heading := append([]string{"LIMIT", "KIND", "PER", "RULE", "OVERRIDES"}, moreHeadings...)
	return &limitTable{rows: table{heading}, details: []string{""}}
}

func (t *limitTable) add(l engine.Limit, overrides int64, moreCells ...string) {
	rule := show.RuleInForce(l, overrides)
	if bounds := show.Numbers(engine.Numbers{MinCost: l.MinCost, MaxCost: l.MaxCost}); bounds != nil {
		rule += ", " + bounds.String()
	}
	if l.Shadow {
		rule += ", shadow"
	}
	t.rows.add(append([]string{l.Name, string(l.Kind), cmp.Or(show.Per(l), "(shared)"), rule, show.Count(overrides)}, moreCells...)...)

	details := []string{show.Conditions(l), show.Ban(l.Ban), show.Queueing(l.Numbers)}
	if l.WarnAt > 0 {
		details = append(details, "warns at "+l.WarnAt.String())
	}
	details = slices.DeleteFunc(details, func(text string) bool { return text == "" })
	t.details = append(t.details, strings.Join(details, "; "))
}

func (t *limitTable) write(w io.Writer) {
	for i, line := range t.rows.lines() {
		fmt.Fprintln(w, line)
		if t.details[i] != "" {
			fmt.Fprintln(w, "   ", show.Text(t.details[i]))
		}
	}
}
