package traffic

import (
	"slices"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/traffic/archive"
)

// lookEvery bounds how often the store's health is looked at, which takes a system call.
const lookEvery = 100 * engine.Millisecond

func (p *past) millisAt(uptime engine.Duration) int64 { return millisAfter(p.began, uptime) }

// millisAfter takes Unix nanoseconds.
func millisAfter(began int64, uptime engine.Duration) int64 {
	return max(began+int64(uptime), 0) / int64(time.Millisecond)
}

// pack takes in the new events, and hands the archive the full blocks or, with all, everything.
func (p *past) pack(all bool) {
	if p.Off {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	chunks, names, uptime := p.record.since(p.next)
	p.followLimits()
	p.packer.names, p.packer.blockRaw = names, p.archive.BlockRaw()
	for _, c := range chunks {
		p.packChunk(c)
		p.archive.Add(p.packer.finished(false))
	}
	if !p.Bystander || len(chunks) > 0 {
		p.markRecorded(uptime)
	}
	p.packedUntil = uptime
	p.followWall()
	p.archive.Add(p.packer.finished(all))
}

// markRecorded vouches for the time since the last packing. While the store fails, calls get errors
// and do not reach the record, so that time is a gap: it must not look like calm.
func (p *past) markRecorded(uptime engine.Duration) {
	wasFailing := p.isFailing
	if uptime-p.lookedAt >= lookEvery {
		p.isFailing, p.lookedAt = p.owner.Health().Error != "", uptime
	}
	first, last := p.millisAt(p.packedUntil), p.millisAt(uptime)
	if wasFailing || p.isFailing {
		p.archive.Add(nil, archive.Gap{Kind: archive.Any, First: first, Last: last, Cause: admin.GapFailing})
	} else {
		p.packer.totals.markRecorded(first, last)
	}
}

// followLimits keeps earlier limits for one more round: calls that are yet to be packed may have met them.
func (p *past) followLimits() {
	revisions := p.owner.Revisions()
	version := [2]int64{revisions.Number}
	for _, t := range revisions.Trials {
		if p.record.clock.Wall().Before(t.Until) {
			version[1]++
		}
	}
	if version != p.version || p.limits == nil {
		earlier := p.limits
		p.limits, p.version, p.hasEarlier = p.owner.Limits(), version, earlier != nil
		p.packer.setLimits(slices.Concat(earlier, p.limits))
	} else if p.hasEarlier {
		p.hasEarlier = false
		p.packer.setLimits(p.limits)
	}
}

func (p *past) packChunk(c chunk) {
	if c.first >= p.next {
		p.offset = 0
	}
	if c.first > p.next {
		var first fresh
		first.read(c.data)
		p.archive.Add(nil, archive.Gap{Kind: archive.Any, First: p.millisAt(p.packedUntil), Last: p.millisAt(first.elapsed), Cause: admin.GapBehind})
		p.packedUntil = first.elapsed
	}
	p.packer.addEvents(c.data[p.offset:], c.forms, p.began)
	p.next, p.offset, p.hasCalls = c.first+c.count, len(c.data), true
}

// followWall notices that the date has been set, or that the machine has slept.
func (p *past) followWall() {
	before := p.record.Uptime()
	wall := p.record.clock.Wall().UnixNano()
	if earliest, latest := wall-int64(p.record.Uptime()), wall-int64(before); p.began < earliest-int64(time.Second) || p.began > latest+int64(time.Second) {
		p.began = latest
	}
}

// since returns the chunks that have events from a number on, the limits' names, and the uptime up to which that is all.
func (r *Record) since(next uint64) (chunks []chunk, names []string, uptime engine.Duration) {
	now := r.clock.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.chunks {
		if c.first+c.count > next {
			chunks = append(chunks, c)
		}
	}
	return chunks, r.tallies.names, max(now, r.latest).Sub(r.started)
}
