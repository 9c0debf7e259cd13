package engine

import (
	"strings"

	"github.com/sluice/sluice/engine/persist"
)

// Admission is what is needed to take a charge back.
type Admission struct{ of admissions }

// Admit is Take for an owner who may have to answer with an error after all.
// The admission is nil if there is nothing to take back. w is nil outside [Replica.Await].
func (r *Replica) Admit(req *Request, w *Waiter) (d Decision, _ *Admission, err error) {
	c := r.begin()
	defer c.end()
	c.waiter = w
	if _, err := c.take(req, &d); err != nil {
		return Decision{}, nil, err
	}
	return d, c.admission(), nil
}

// AdmitCharge is Admit for a Charge.
func (r *Replica) AdmitCharge(req *Request) (out Recorded, _ *Admission, err error) {
	c := r.begin()
	defer c.end()
	if _, err := c.recordCharge(req, &out); err != nil {
		return Recorded{}, nil, err
	}
	return out, c.admission(), nil
}

// AdmitJoint is Admit for a joint request. What it returns to its keys is not taken back.
func (r *Replica) AdmitJoint(j *Joint) ([]Decision, *Admission, error) {
	c := r.begin()
	defer c.end()
	decisions, _, err := c.takeJoint(j)
	if err != nil {
		return nil, nil, err
	}
	return decisions, c.admission(), nil
}

func (c *call) admission() *Admission {
	if len(c.unanswered.list) == 0 {
		return nil
	}
	a := &Admission{admissions{list: []admission{c.unanswered.list[0]}}}
	for _, h := range c.unanswered.holds {
		h.key = strings.Clone(h.key)
		a.of.holds = append(a.of.holds, h)
	}
	return a
}

// ID is empty unless the charge has a receipt. TakeBack then needs that and its
// [Replica.HeldCells], and otherwise the admission's Cells.
func (a *Admission) ID() string { return a.of.list[0].id }

// Cells appends those of a charge that has no receipt.
func (a *Admission) Cells(cells []persist.Cell) []persist.Cell {
	for _, h := range a.of.holds {
		cells = append(cells, persist.Cell{Meter: h.meter, Key: h.key})
	}
	return cells
}

// TakeBack gives back a charge that is known to be stored. Twice would give back too much.
func (r *Replica) TakeBack(a *Admission) { r.takeBack(a) }

func (e *Engine) takeBack(a *Admission) {
	c := e.begin()
	defer c.end()
	c.takeBack(&a.of)
}
