package traffic

import (
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/traffic/archive"
)

// packer turns the events in memory into blocks.
type packer struct {
	// names has the limits' names by their numbers, and limits the limits by name.
	names  []string
	limits map[string]*engine.Limit
	forms  forms

	blockRaw int
	// at and nth are those of the latest row.
	at, nth                 int64
	calls, denials, surplus rowWriter
	likes                   likes
	rations                 rations
	totals                  totaller

	blocks  []archive.Block
	decoded event
}

func newPacker() packer {
	return packer{
		calls: rowWriter{kind: archive.Calls}, denials: rowWriter{kind: archive.Denials}, surplus: rowWriter{kind: archive.Surplus},
	}
}

func (p *packer) setLimits(limits []engine.Limit) {
	p.limits, p.forms = map[string]*engine.Limit{}, newForms(limits)
	for i := range limits {
		p.limits[limits[i].Name] = &limits[i]
	}
}

// readAhead is how many rows wait for the processor's cache together.
const readAhead = 16

type waitingRow struct {
	fresh
	shape hashedShape
}

// addEvents takes some of a chunk's data, all its forms, and the date at an uptime of zero.
func (p *packer) addEvents(data []byte, chunkForms []chunkForm, began int64) {
	forms := p.forms.note(chunkForms, p.names)
	var rows [readAhead]waitingRow
	for len(data) > 0 {
		count := 0
		p.forms.scratch = p.forms.scratch[:0]
		for ; count < readAhead && len(data) > 0; count++ {
			r := &rows[count]
			data = r.read(data)
			r.at = millisAfter(began, r.elapsed)
			r.last = r.at
			form := &forms[r.form]
			if form.isUsed != nil {
				r.values = p.forms.usedValues(form.formNote, r.values)
			}
			r.shape.set(form.stored, r.values)
			p.calls.prefetch(&r.shape)
			if form.denier != "" {
				p.likes.prefetch(likenessOf(r.shape.hash, form.groundsHash, &r.row))
			}
		}
		for i := range count {
			p.add(&rows[i].shape, &rows[i].row, &forms[rows[i].form])
		}
	}
}

func (p *packer) add(shape *hashedShape, r *row, form *notedForm) {
	p.nth++
	if r.at != p.at {
		if r.at < p.at || archive.Calls.Period(r.at) != archive.Calls.Period(p.at) {
			p.sealRows()
		}
		p.at, p.nth = r.at, 0
	}
	r.nth = p.nth
	p.calls.add(shape, r)
	if p.calls.isFull(p.blockRaw) {
		p.blocks = p.calls.seal(p.blocks)
	}
	if form.outcome != nil {
		p.totals.count(r.at, form.outcome)
	}
	if form.denier != "" {
		p.mergeDenial(shape, r, form)
	}
}

func (p *packer) mergeDenial(shape *hashedShape, r *row, form *notedForm) {
	like, isNew := p.likes.of(r.at/archive.Minute, likenessOf(shape.hash, form.groundsHash, r))
	if isNew {
		like.isSurplus = p.isSurplus(shape, r.at, form)
	}
	w := &p.denials
	if like.isSurplus {
		w = &p.surplus
	}
	if !isNew && w.repeat(like.row, r) {
		return
	}
	like.row = w.nextRow()
	r.evidence.Terms, r.revisions = form.terms, form.revisions
	w.add(shape, r)
	if w.isFull(p.blockRaw) {
		p.sealDenials()
	}
}

func (p *packer) isSurplus(shape *hashedShape, at int64, form *notedForm) bool {
	p.decoded.readForm(shape.form.text, shape.values)
	key := keyHash(form.denier, p.limits[form.denier], p.decoded.Attrs)
	return p.rations.isSurplus(at, key, uint32(shape.hash.Hi^form.termsHash))
}

func (p *packer) sealDenials() { p.blocks = p.denials.seal(p.surplus.seal(p.blocks)) }

func (p *packer) sealRows() {
	p.blocks = p.calls.seal(p.blocks)
	p.sealDenials()
}

// finished hands over the blocks that are full or, with all, everything.
func (p *packer) finished(all bool) []archive.Block {
	if all {
		p.sealRows()
		p.blocks = p.totals.seal(p.blocks)
	}
	blocks := p.blocks
	p.blocks = nil
	return blocks
}
