package fleet

import (
	"context"
	"sync"

	"github.com/sluice/sluice/engine"
)

// Batch takes the requests in order, in shared round trips.
func (s *Store) Batch(ctx context.Context, reqs []engine.Request) ([]engine.Result, error) {
	if len(reqs) > engine.MaxBatch {
		return nil, engine.ErrBatchTooLong
	}
	if err := s.outage(); err != nil {
		return nil, err
	}
	if err := s.upgrade(); err != nil {
		return nil, err
	}
	results := make([]engine.Result, len(reqs))
	// On a cluster, two claims to one id must not race, so a repeat waits for what is before it.
	start := 0
	seen := map[string]bool{}
	for i, req := range reqs {
		if seen[req.ID] {
			s.takeAll(ctx, reqs[start:i], results[start:i])
			start = i
			clear(seen)
		}
		if s.cluster && req.ID != "" {
			seen[req.ID] = true
		}
	}
	s.takeAll(ctx, reqs[start:], results[start:])
	return results, nil
}

func (s *Store) takeAll(ctx context.Context, reqs []engine.Request, results []engine.Result) {
	takes := make([]*take, len(reqs))
	each := func(f func(i int)) {
		var all sync.WaitGroup
		for i := range takes {
			if s.cluster { // where f may need round trips of its own
				all.Go(func() { f(i) })
			} else {
				f(i)
			}
		}
		all.Wait()
	}
	each(func(i int) {
		takes[i] = s.newTake(ctx, &reqs[i])
		s.claim(takes[i])
	})
	tasks := make([]*task, 0, len(takes))
	for i := range takes {
		if takes[i].err == nil {
			tasks = append(tasks, &takes[i].task)
		}
	}
	_ = s.do(tasks...) // each take keeps its own error
	each(func(i int) {
		results[i] = s.conclude(takes[i])
		s.recycleTake(takes[i])
	})
}
