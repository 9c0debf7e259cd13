package traffic

import (
	"bytes"
	"net/netip"
	"slices"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/pattern"
)

// Events returns one page of the record. The limits tell which networks are keys.
func (r *Record) Events(q admin.EventQuery, limits []engine.Limit) (admin.EventPage, error) {
	count, err := engine.PageSize(0, q.Count)
	if err != nil {
		return admin.EventPage{}, err
	}
	f, err := newFilter(q, limits)
	if err != nil {
		return admin.EventPage{}, err
	}
	chunks, next := r.snapshot()
	f.origins.chunks = chunks
	page := admin.EventPage{Events: []admin.Event{}, Next: next}
	// A From beyond the end was handed out before a restart.
	if q.From == 0 || q.From > next {
		for len(chunks) > 0 && f.lacksTexts(chunks[0]) { // a later one may still have follow-ups
			chunks = chunks[1:]
		}
		for i := len(chunks) - 1; i >= 0 && len(page.Events) < count; i-- {
			var found []uint64
			f.each(chunks[i], func(e *event) bool {
				found = append(found, e.seq)
				return true
			})
			if wanted := min(len(found), count-len(page.Events)); wanted > 0 {
				page.Events = append(r.collect(nil, chunks[i], f, found[len(found)-wanted], wanted), page.Events...)
			}
		}
		return page, nil
	}
	if len(chunks) > 0 && chunks[0].first > q.From {
		page.Lost = chunks[0].first - q.From
	}
	for _, c := range chunks {
		page.Events = r.collect(page.Events, c, f, q.From, count)
		if len(page.Events) == count {
			page.Next = page.Events[count-1].Seq + 1
			break
		}
	}
	return page, nil
}

// collect appends the chunk's matching events, starting at from, until there are count.
func (r *Record) collect(events []admin.Event, c chunk, f *filter, from uint64, count int) []admin.Event {
	if c.first+c.count > from {
		f.each(c, func(e *event) bool {
			if e.seq >= from {
				events = append(events, e.export(r.startWall.Add(time.Duration(e.elapsed))))
			}
			return len(events) < count
		})
	}
	return events
}

// filter is a query's test of an event.
type filter struct {
	admin.EventQuery
	// texts is the part of Match that has no other spelling, and isLike tests Like.
	texts     engine.Attrs
	isLike    func(engine.Attrs) bool
	addresses []wantedAddress
	origins   origins
}

// wantedAddress is a part of Match that is an address or a network.
type wantedAddress struct {
	name    string
	network netip.Prefix
	// keyIn are the policies in which a limit counts the attribute by networks of this size.
	keyIn []string
}

func newFilter(q admin.EventQuery, limits []engine.Limit) (f *filter, err error) {
	f = &filter{EventQuery: q}
	for _, attr := range q.Match {
		network, ok := pattern.NetworkOf(attr.Value)
		if !ok {
			f.texts = append(f.texts, attr)
			continue
		}
		wanted := wantedAddress{name: attr.Name, network: network}
		for _, l := range limits {
			if l.ByNetwork(engine.Attrs{{Name: attr.Name, Value: network.Addr().String()}})[0].Value == network.String() {
				wanted.keyIn = append(wanted.keyIn, l.Policy())
			}
		}
		f.addresses = append(f.addresses, wanted)
	}
	f.isLike, err = q.Like.Matcher()
	return f, err
}

func (w wantedAddress) finds(e *event) bool {
	given, ok := pattern.NetworkOf(e.Attrs.Get(w.name))
	switch {
	case !ok || !given.Overlaps(w.network):
		return false
	case given.Bits() > w.network.Bits():
		return slices.Contains(w.keyIn, e.Policy)
	}
	return given == w.network || w.network.IsSingleIP()
}

// keepsKind applies Denied and Alerts.
func (f *filter) keepsKind(denial, alert bool) bool {
	return !f.Denied && !f.Alerts || f.Denied && denial || f.Alerts && alert
}

func (f *filter) keeps(e *event) bool {
	if !f.keepsKind(e.flags&flagDenial != 0, e.flags&flagAlert != 0) {
		return false
	}
	if e.isFollowUp() && (f.Policy != "" || len(f.Match)+len(f.Like) > 0) {
		return f.origins.isKept(e, f.keepsRequest)
	}
	return f.keepsRequest(e)
}

func (f *filter) keepsRequest(e *event) bool {
	return (f.Policy == "" || f.Policy == e.Policy) &&
		f.isLike(e.Attrs) && e.Attrs.Has(f.texts) &&
		!slices.ContainsFunc(f.addresses, func(w wantedAddress) bool { return !w.finds(e) })
}

func (f *filter) lacksTexts(c chunk) bool {
	return slices.ContainsFunc(f.texts, func(a engine.Attr) bool { return !bytes.Contains(c.data, []byte(a.Value)) })
}

// each visits the chunk's events that the filter keeps, until visit returns false.
func (f *filter) each(c chunk, visit func(*event) bool) {
	keepsFollowUps := f.keepsKind(false, false)
	if !f.keepsKind(c.hasDenials, c.hasAlerts) || !keepsFollowUps && f.lacksTexts(c) {
		return
	}
	for e := range c.events() {
		if f.keeps(e) && !visit(e) {
			return
		}
	}
}

func isDenial(d *engine.Decision) bool { return !d.Allowed || len(d.Shadow) > 0 }

func isAlert(d *engine.Decision, bans []engine.StartedBan) bool {
	return len(bans) > 0 || !d.Replayed && hasCrossing(d.Warnings)
}

func hasCrossing(warnings []engine.Warning) bool {
	return slices.ContainsFunc(warnings, func(w engine.Warning) bool { return w.Crossed })
}
