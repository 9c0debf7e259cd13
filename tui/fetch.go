package tui

import (
	"context"
	"math"
	"time"

	"github.com/sluice/sluice/engine/admin"
)

// forever is the age up to which an answer about the past stays good.
const forever = time.Duration(math.MaxInt64)

// A fetch holds the answer to a question that is too costly for each poll, and
// that must not hold one up. The last answer stays until the next is in.
type fetch[Q comparable, A any] struct {
	// answer is to the question answered, which is zero at first.
	answered   Q
	answeredAt time.Time
	answer     A
	err        error

	asked   Q
	askedAt time.Time
	// cancel is set while an answer is on its way.
	cancel context.CancelFunc
}

// want asks q, unless that was done less than maxAge ago, and calls then when the answer is in.
func (ft *fetch[Q, A]) want(f frame, q Q, maxAge time.Duration, ask func(admin.Service, context.Context, Q) (A, error), then func()) {
	if ft.err != nil {
		maxAge = min(maxAge, longestInterval)
	}
	if q == ft.asked && (ft.cancel != nil || !ft.askedAt.IsZero() && time.Since(ft.askedAt) < maxAge) {
		return
	}
	if ft.cancel != nil {
		ft.cancel()
	}
	ft.asked = q
	ft.askedAt = time.Now()
	ft.cancel = f.start(func(ctx context.Context, service admin.Service) func() {
		ctx, cancel := context.WithTimeout(ctx, pageTimeout)
		defer cancel()
		answer, err := ask(service, ctx, q)
		return func() {
			ft.cancel = nil
			ft.err = err
			if err == nil {
				ft.answered = q
				ft.answeredAt = time.Now()
				ft.answer = answer
				then()
			}
		}
	})
}

// has reports whether the answer is to the latest question.
func (ft *fetch[Q, A]) has() bool { return ft.answered == ft.asked && !ft.askedAt.IsZero() }

// expire has the question asked again when it is next wanted.
func (ft *fetch[Q, A]) expire() { ft.askedAt = time.Time{} }
