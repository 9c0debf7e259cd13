package db

import (
	"runtime"
	"time"
)

const (
	// A faster commit is over sooner than a timer could end the wait for a caller.
	slowCommit = time.Millisecond
	// patienceShare of a commit's time goes to waiting for callers, and at most maxPatience.
	patienceShare = 4
	maxPatience   = 5 * time.Millisecond
	// maxRest is how many commits go without a wait once waiting has stopped paying.
	maxRest = 64
)

// A gatherer delays a commit for the callers that are about to join it.
//
// Callers that were just answered tend to be back at once. A commit that began
// without them would split all callers into two groups that take turns, and
// each call would wait for two syncs.
type gatherer struct {
	journal *journal
	// answered is the group of the last commit.
	answered *group
	// patience is how long most of them may take, once all have their answers.
	patience time.Duration
	ended    time.Time
	lastTook time.Duration
	// resting counts down the commits that go without a wait, from rest.
	resting, rest int
}

// committed notes a commit that ended at the given time.
func (g *gatherer) committed(answered *group, ended time.Time, took time.Duration) {
	usual := min(took, g.lastTook) // one stall says nothing about the next commit
	g.lastTook = took
	g.answered = answered
	g.ended = ended
	g.patience = 0
	if g.resting > 0 {
		g.resting--
	} else if usual >= slowCommit {
		g.patience = min(usual/patienceShare, maxPatience)
	}
}

// gather returns when it is time to commit. A lone caller never waits here.
func (g *gatherer) gather() {
	isRecent := time.Since(g.ended) < g.patience
	// These two wait only for goroutines that are ready to run. With one
	// processor, they would otherwise not run until the sync was over.
	g.answered.waiters.Wait()
	runtime.Gosched()
	if !isRecent {
		return
	}
	expected := g.answered.size + g.answered.behind
	missing, stillMissing := g.journal.awaitCallers(expected, g.patience)
	if 2*stillMissing > missing {
		// Calls seem to come at a rate of their own, so waits become rarer.
		g.rest = min(2*g.rest+1, maxRest)
		g.resting = g.rest
		return
	}
	g.rest = 0
	g.journal.awaitCallers(expected, g.patience) // most are back, so the rest will be
}
