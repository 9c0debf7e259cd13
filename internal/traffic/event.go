package traffic

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/codec"
)

// event is a decoded event. Its strings point into its chunk or block.
type event struct {
	seq     uint64
	elapsed engine.Duration
	action  admin.Action
	flags   byte
	engine.Request
	// costGiven tells a settlement's Cost of 0 from none.
	costGiven bool
	// part is zero unless the event is one of a joint request's.
	part admin.Part
	// applied has the numbers of the limits that applied to a take.
	applied  string
	decision engine.Decision
	bans     []engine.StartedBan
	recorded engine.Recorded
}

// events yields the chunk's events in order. It reuses the one that it yields.
func (c chunk) events() iter.Seq[*event] {
	return func(yield func(*event) bool) {
		var e event
		var packed fresh
		for seq, data := c.first, c.data; len(data) > 0; seq++ {
			data = packed.read(data)
			form := &c.forms[packed.form]
			e.readForm(form.form, packed.values)
			e.readRow(&packed.row)
			e.seq, e.elapsed, e.applied = seq, packed.elapsed, form.applied
			if !yield(&e) {
				return
			}
		}
	}
}

// unpack reuses the event's lists.
func (e *event) unpack(r *row) {
	e.readShape(r.shape)
	e.readRow(r)
}

// readRow reads all but the shape.
func (e *event) readRow(r *row) {
	e.ID = r.id
	e.Cost, e.costGiven = r.cost.N, r.cost.Present
	if e.action == admin.ActionTake {
		e.decision.Remaining = r.remaining
		e.decision.RetryAfter = r.retryAfter
		if e.decision.Allowed {
			e.decision.ID = r.id
		}
	} else {
		e.recorded.Remaining = r.remaining
	}
	if r.rest != "" {
		e.readRest(r.rest)
	}
}

func (e *event) readShape(shape string) { e.readForm(splitShape(shape)) }

// readForm starts the event anew.
func (e *event) readForm(form, packedValues string) {
	clear(e.Costs)
	*e = event{Request: engine.Request{Attrs: e.Attrs[:0], Costs: e.Costs}}
	if form != "" {
		e.flags = form[0]
	}
	r, values := fieldsOf(form), codec.NewReader(packedValues)
	if number := r.BareBits(); number < uint64(len(actions)) {
		e.action = actions[number]
	}
	e.Policy = r.BareString()
	for range min(r.BareBits(), uint64(r.Left())) {
		e.Attrs = append(e.Attrs, engine.Attr{Name: r.BareString(), Value: values.BareString()})
	}
	if e.action != admin.ActionTake {
		e.recorded.Replayed = e.flags&flagReplayed != 0
		e.recorded.Limits = int(r.Int(tagLimits))
		e.part = readPart(&r)
		return
	}
	d := &e.decision
	d.Allowed = e.flags&flagAllowed != 0
	d.Replayed = e.flags&flagReplayed != 0
	if r.Left() == 0 {
		return
	}
	e.Lease = engine.Duration(r.Int(tagAskedLease))
	d.Lease = engine.Duration(r.Int(tagLease))
	for range r.Each(tagDenial) {
		d.Denial = readDenial(&r)
	}
	for range r.Each(tagShadow) {
		d.Shadow = append(d.Shadow, readDenial(&r))
	}
	e.Wait, e.LimitsWait, e.SlotsOnly = engine.Duration(r.Int(tagWait)), r.Bool(tagLimitsWait), r.Bool(tagSlotsOnly)
	e.part = readPart(&r)
}

func (e *event) readRest(rest string) {
	r := codec.NewReader(rest)
	for range r.Each(tagCost) {
		if e.Costs == nil {
			e.Costs = engine.Costs{}
		}
		name := r.BareString()
		e.Costs[name] = r.BareInt()
	}
	for range r.Each(tagShadowWaits) {
		for i := range e.decision.Shadow {
			e.decision.Shadow[i].RetryAfter = engine.Duration(r.BareInt()) * engine.Millisecond
		}
	}
	warnings := &e.recorded.Warnings
	if e.action == admin.ActionTake {
		warnings = &e.decision.Warnings
	}
	for range r.Each(tagWarning) {
		*warnings = append(*warnings, readWarning(&r))
	}
	for range r.Each(tagBan) {
		e.bans = append(e.bans, readBan(&r))
	}
	e.decision.Waited = engine.Duration(r.Int(tagWaited))
}

// deniers yields the limit that denied a take, and those that would have.
func (e *event) deniers() iter.Seq[string] {
	return func(yield func(string) bool) {
		goOn := e.decision.Limit == "" || yield(e.decision.Limit)
		for i := 0; goOn && i < len(e.decision.Shadow); i++ {
			goOn = yield(e.decision.Shadow[i].Limit)
		}
	}
}

// appliedLimits yields the numbers of the limits that applied to a take.
func (e *event) appliedLimits() iter.Seq[int] {
	return func(yield func(int) bool) {
		for r := codec.NewReader(e.applied); r.Left() > 0; {
			if !yield(int(r.BareBits())) {
				return
			}
		}
	}
}

func (e *event) cost() engine.Count { return engine.Count{N: e.Cost, Present: e.costGiven} }

func (e *event) settlement() engine.Settlement {
	return engine.Settlement{ID: e.ID, Cost: e.cost(), Costs: e.Costs}
}

func (e *event) export(at time.Time) admin.Event {
	out := admin.Event{
		Seq: e.seq, Time: at.UTC(), Action: e.action, ID: e.ID,
		Policy: e.Policy, Cost: e.cost(), Lease: e.Lease, Bans: e.bans,
		Wait: e.Wait, LimitsWait: e.LimitsWait, SlotsOnly: e.SlotsOnly,
	}
	if len(e.Attrs) > 0 {
		out.Attrs = slices.Clone(e.Attrs)
	}
	if len(e.Costs) > 0 {
		out.Costs = maps.Clone(e.Costs)
	}
	if e.part.Of > 0 {
		out.Part = new(e.part)
	}
	switch e.action {
	case admin.ActionTake:
		out.Decision = new(e.decision)
	case admin.ActionSettle, admin.ActionCharge, admin.ActionReturn, admin.ActionSkip:
		out.Recorded = new(e.recorded)
	}
	return out
}
