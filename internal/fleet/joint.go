package fleet

import (
	"context"

	"github.com/sluice/sluice/engine"
)

// TakeJoint charges all parts of a request or none, in one swap.
func (s *Store) TakeJoint(ctx context.Context, j engine.Joint) (decisions []engine.Decision, err error) {
	if err := s.upgrade(); err != nil {
		return nil, err
	}
	t := &take{req: &engine.Request{}} // it has no id to claim
	t.ctx = ctx
	t.needs = func(t *task) error { return s.needJoint(t, &j) }
	t.run = func(t *task) { decisions, t.admission, t.err = s.replica.AdmitJoint(&j) }
	t.err = s.do(&t.task)
	if err := s.conclude(t).Err; err != nil {
		return nil, err
	}
	if j.Spent {
		s.shareDebts()
	}
	return decisions, nil
}

func (s *Store) needJoint(t *task, j *engine.Joint) (err error) {
	s.planned, err = s.replica.JointCells(s.planned[:0], j)
	if err != nil {
		return err
	}
	t.tag = noTag
	for i, cell := range s.planned {
		own := s.layout.tagOf(cell)
		if i > 0 && own != t.tag {
			return engine.Errorf(engine.ErrInvalid, "these descriptors have keys in different hash slots, which a cluster cannot charge at once: "+
				"give policy %s a limit with per = [], which keeps all its keys in one slot", j.Policy)
		}
		t.tag = own
	}
	s.allowOnlyRules(t, len(s.planned) == 0)
	return s.needAll(t, s.planned)
}
