package engine

import (
	"github.com/sluice/sluice/engine/persist"
)

// Admit is Take for an owner who may have to answer with an error after all.
// The admission is nil if there is nothing to take back. w is nil outside [Replica.Await].
func (r *Replica) Admit(req *Request, w *Waiter) (d Decision, _ *persist.Admission, err error) {
	c := r.begin()
	defer c.end()
	c.waiter = w
	if _, err := c.take(req, &d); err != nil {
		return Decision{}, nil, err
	}
	return d, c.admission(), nil
}

// AdmitCharge is Admit for a Charge.
func (r *Replica) AdmitCharge(req *Request) (out Recorded, _ *persist.Admission, err error) {
	c := r.begin()
	defer c.end()
	if _, err := c.recordCharge(req, &out); err != nil {
		return Recorded{}, nil, err
	}
	return out, c.admission(), nil
}

// AdmitJoint is Admit for a joint request. What it returns to its keys is not taken back.
func (r *Replica) AdmitJoint(j *Joint) ([]Decision, *persist.Admission, error) {
	c := r.begin()
	defer c.end()
	decisions, _, err := c.takeJoint(*j)
	if err != nil {
		return nil, nil, err
	}
	return decisions, c.admission(), nil
}

// TakeBack gives back a charge that is known to be stored. Twice would give back too much.
// It needs the cells of the admission's Holds, or those of its receipt and its [Replica.HeldCells].
func (r *Replica) TakeBack(a *persist.Admission) { r.takeBack(a) }
