package traffic

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/engine/stats"
)

// costName has the unit, since an edit can change what a limit counts.
type costName struct{ limit, unit string }

// unitCost gathers a group's admitted costs in one unit, for all of its limits that count that.
type unitCost struct {
	unit   string
	plain  bool
	sum    float64
	totals []*admin.Cost
}

type groupCosts []unitCost

func (t *tallies) costOf(limit, unit string) *admin.Cost {
	total := t.costs[costName{limit, unit}]
	if total == nil {
		total = new(admin.Cost)
		t.costs[costName{strings.Clone(limit), strings.Clone(unit)}] = total
	}
	return total
}

func (t *tallies) costsOf(applied stats.Applied) (costs groupCosts) {
	for limit := range applied.Limits() {
		unit := t.unitOf(limit)
		if unit == engine.CountsCalls {
			continue
		}
		i := slices.IndexFunc(costs, func(c unitCost) bool { return c.unit == unit })
		if i < 0 {
			i = len(costs)
			costs = append(costs, unitCost{unit: unit, plain: unit == engine.CountsCost})
		}
		costs[i].totals = append(costs[i].totals, t.costOf(limit, unit))
	}
	return costs
}

func (g groupCosts) admit(req *engine.Request) {
	for i := range g {
		if c := &g[i]; c.plain {
			c.sum += float64(max(req.Cost, 1))
		} else {
			c.sum += float64(req.Costs[c.unit])
		}
	}
}

// admitPart is for a part that was charged, whose cost stands for every unit.
func (g groupCosts) admitPart(p engine.Part) {
	for i := range g {
		if !p.Returns {
			g[i].sum += float64(p.Cost)
			continue
		}
		for _, total := range g[i].totals {
			total.Returned += float64(p.Cost)
		}
	}
}

func (g groupCosts) flush() {
	for i := range g {
		for _, total := range g[i].totals {
			total.Admitted += g[i].sum
		}
		g[i].sum = 0
	}
}

// correct counts what a settlement or a charge has changed.
func (t *tallies) correct(changes []stats.CostChange) {
	for _, change := range changes {
		total := t.costOf(change.Limit, change.Unit)
		if change.By > 0 {
			total.Admitted += float64(change.By)
		} else {
			total.Returned -= float64(change.By)
		}
	}
}
