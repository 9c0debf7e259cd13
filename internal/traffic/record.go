// Package traffic keeps a bounded record of a limiter's calls, the recent ones in
// memory and the rest on a shelf, and answers questions from it: rates, who is
// denied, what happened when, and what an edit would have done.
package traffic

import (
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/engine/stats"
	"github.com/sluice/sluice/internal/codec"
)

// The record holds the newest 32 MiB of events, over half a million.
const (
	chunkBytes = 128 << 10
	maxChunks  = 256
	// The packer's tables have left the processor's cache whenever it starts, so it takes some chunks at once.
	chunksPerPacking = 8
)

// Record is safe for concurrent use. Readers work on chunks that are only
// ever appended to, so however slow they are they hold up no caller.
type Record struct {
	clock     engine.Host
	started   engine.Time
	startWall time.Time

	mu     sync.Mutex
	chunks []chunk
	// filled counts the chunks before the newest.
	filled  int
	next    uint64
	latest  engine.Time
	tallies tallies
	// form is that of the event being added, and spendForm the number that the latest spend's had.
	form        []byte
	formNumbers formNumbers
	spendForm   int

	ranking rankingCache
	// past is nil unless [Record.Keep] has been called.
	past *past
}

// New returns an empty record.
func New(e engine.Host) *Record {
	return &Record{
		clock: e, started: e.Now(), startWall: e.Wall(), next: 1, formNumbers: formNumbers{},
		tallies: tallies{byName: map[string]*limitSeries{}, groups: map[stats.Applied]*group{}, costs: map[costName]*admin.Cost{}, unitOf: e.Unit},
	}
}

// Take records one decision. It must have its trace, which Take removes:
// an embedded limiter answers as a served one does.
func (r *Record) Take(req *engine.Request, d *engine.Decision) {
	now := r.clock.Now()
	r.mu.Lock()
	r.take(now, req, nil, d)
	r.mu.Unlock()
}

// Batch records the decisions of a batch, as Take does.
func (r *Record) Batch(reqs []engine.Request, results []engine.Result) {
	now := r.clock.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range results {
		if results[i].Err == nil {
			r.take(now, &reqs[i], nil, &results[i].Decision)
		}
	}
}

func (r *Record) take(now engine.Time, req *engine.Request, part *admin.Part, d *engine.Decision) {
	trace := d.Trace
	d.Trace = nil
	if d.WouldWait != nil {
		return // it is recorded when it has waited
	}
	c, elapsed := r.startEvent(now)
	applied := r.tallies.groupOf(trace.Applied)
	r.form = formOfTake(r.form, req, part, d, trace)
	form, guess := chunkForm{form: codec.View(r.form), applied: applied.numbers}, &applied.admissionForm
	if isDenial(d) {
		form.grounds, guess = grounds{trace.Evidence.Terms, applied.revisions}, &applied.denialForm
		c.hasDenials = true
	}
	c.data = appendTake(c.data, elapsed, r.formNumbers.of(c, &form, guess), req, part, d, trace)
	c.hasAlerts = c.hasAlerts || isAlert(d, trace.Bans)
	r.tallies.count(int64(elapsed/engine.Second), applied, d)
	if d.Allowed && !d.Replayed && part == nil {
		applied.costs.admit(req)
	}
}

// Settle records a settlement, whose answer names its request.
func (r *Record) Settle(s *engine.Settlement, out *engine.Recorded) {
	r.spend(admin.ActionSettle, &engine.Request{Policy: out.Policy, Attrs: out.Attrs, Costs: s.Costs, ID: s.ID}, s.Cost, out)
}

// Charge records a charge.
func (r *Record) Charge(req *engine.Request, out *engine.Recorded) {
	r.spend(admin.ActionCharge, req, costOf(req, nil), out)
}

func (r *Record) spend(action admin.Action, req *engine.Request, cost engine.Count, out *engine.Recorded) {
	now := r.clock.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.addSpend(now, action, req, nil, cost, out)
	r.tallies.correct(out.Changes)
}

func (r *Record) addSpend(now engine.Time, action admin.Action, req *engine.Request, part *admin.Part, cost engine.Count, out *engine.Recorded) {
	c, elapsed := r.startEvent(now)
	r.form = formOfSpend(r.form, action, req, part, out)
	form := r.formNumbers.of(c, &chunkForm{form: codec.View(r.form)}, &r.spendForm)
	c.data = appendSpend(c.data, elapsed, form, req, cost, out)
	c.hasAlerts = c.hasAlerts || hasCrossing(out.Warnings)
}

// FollowUp records a renewal, release or refund that found its request.
func (r *Record) FollowUp(action admin.Action, id string) {
	r.spend(action, &engine.Request{ID: id}, engine.Count{}, &engine.Recorded{})
}

// startEvent numbers a new event, and returns its chunk and time.
func (r *Record) startEvent(now engine.Time) (*chunk, engine.Duration) {
	if len(r.chunks) == 0 {
		r.chunks = []chunk{{first: r.next}} // a process that makes one call needs no more room than that
	} else if r.chunks[len(r.chunks)-1].isFull() {
		r.startChunk()
	}
	c := &r.chunks[len(r.chunks)-1]
	c.count++
	r.next++
	r.latest = max(r.latest, now)
	return c, r.latest.Sub(r.started)
}

func (r *Record) startChunk() {
	if full := &r.chunks[len(r.chunks)-1]; full.formBytes > chunkBytes/8 {
		full.data = slices.Clone(full.data) // the forms have taken the place of what it left unused
	}
	if len(r.chunks) == maxChunks {
		r.chunks = slices.Delete(r.chunks, 0, 1)
	}
	r.chunks = append(r.chunks, chunk{first: r.next, data: make([]byte, 0, chunkBytes+8<<10)})
	clear(r.formNumbers)
	r.filled++
	if r.past != nil && r.filled%chunksPerPacking == 0 {
		r.past.hurry()
	}
}

func (r *Record) snapshot() (chunks []chunk, next uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.chunks), r.next
}

// newest returns the fewest chunks that hold that many of the newest events.
func (r *Record) newest(events uint64) []chunk {
	chunks, next := r.snapshot()
	return slices.DeleteFunc(chunks, func(c chunk) bool { return c.first+c.count+events <= next })
}

// Uptime is the time since the record began.
func (r *Record) Uptime() engine.Duration { return r.clock.Now().Sub(r.started) }
