package fleet

import (
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/format1"
)

// After the prefix, a key in the store is one of
//
//	{rules}                   limits, overrides, revisions and history
//	{rules}:skew, :clock      see time.lua
//	{rules}:sweep             see sweep.go; on a cluster, one for each master
//	lineage:TAG               see lineage.go; likewise
//	{rules}:replicas          see replicas.go; on a cluster, one for each master
//	use:TAG METER:KEY         one key's usage
//	id:TAG ID                 a receipt
//	home:ID                   on a cluster, the TAG of an id's receipt
//	fence:TAG ID              on a cluster, which claims to an id are void
//
// without the spaces. TAG is "{}" on a single server, where it means nothing.
// On a cluster it is a hash in braces, which decides the hash slot whatever
// braces follow. METER is the meter's id and a hash of its name, kind and per.

// keyAbout names a record that is kept beside the rules for each master.
func (c *conn) keyAbout(m *master, what string) string {
	if m.shard != nil {
		return c.rulesKey() + ":" + what + ":" + m.shard.id
	}
	return c.rulesKey() + ":" + what
}

// Cells that the engine knows nothing about have these in place of a meter.
const (
	homeCell  = -1
	fenceCell = -2
)

type tag string

const noTag tag = "{}"

// meter is an engine's meter with what it takes to name its keys.
type meter struct {
	engine.Meter
	label string
	// placedBy has, as its key, the attributes that choose a hash slot.
	placedBy engine.Limit
	// withCompanions has its own id, and those that hold its strikes, bans and warnings.
	withCompanions []int64
	bans           int64
}

// layout names the keys of the present meters.
type layout struct {
	prefix  string
	cluster bool
	meters  map[int64]*meter
	// byName has the limits in force, and byPolicy one of each policy.
	byName, byPolicy map[string]*meter
	// converter reads their keys if those are in format 1.
	converter *format1.Converter
}

func newLayout(c *conn, r *engine.Replica) *layout {
	l := &layout{prefix: c.prefix, cluster: c.cluster, meters: map[int64]*meter{}, byName: map[string]*meter{}, byPolicy: map[string]*meter{}}
	placed := readPlacement(r)
	meters := r.Meters()
	l.converter = format1.NewConverter(meters)
	for _, m := range meters {
		l.meters[m.ID] = &meter{Meter: m, label: labelOf(m), placedBy: asLimit(placed[m.ID]), withCompanions: []int64{m.ID}}
		if !m.Retired && m.Owner() == m.Limit.Name {
			l.byName[m.Limit.Name] = l.meters[m.ID]
			l.byPolicy[m.Limit.Policy()] = l.meters[m.ID]
		}
	}
	for _, m := range meters {
		if owner := l.byName[m.Owner()]; !m.Retired && owner != nil && owner.ID != m.ID {
			owner.withCompanions = append(owner.withCompanions, m.ID)
			if m.HoldsBans() {
				owner.bans = m.ID
			}
		}
	}
	return l
}

func labelOf(m engine.Meter) string {
	identity := xxh3.HashString(strings.Join(append([]string{m.Limit.Name, string(m.Limit.Kind)}, m.Limit.Per...), " "))
	return strconv.FormatInt(m.ID, 10) + "." + strconv.FormatUint(identity&0xffff, 16)
}

// tagOf returns the tag of a cell of usage. It is the same for all keys of one request.
func (l *layout) tagOf(cell persist.Cell) tag {
	m := l.meters[cell.Meter]
	if !l.cluster || m == nil {
		return noTag
	}
	return m.tagOf(m.Values(cell.Key))
}

// requestTag is that of a request's keys, also if no limit applies to it: a
// repeat must find its id when an edit has changed which limits do.
func (l *layout) requestTag(req *engine.Request) tag {
	m := l.byPolicy[req.Policy]
	if !l.cluster || m == nil {
		return noTag
	}
	return m.tagOf(m.Limit.ByNetwork(req.Attrs))
}

func (m *meter) tagOf(key engine.Attrs) tag {
	shared := m.Limit.Policy() + " " + m.placedBy.Key(key).String()
	return tag("{" + strconv.FormatUint(xxh3.HashString(shared)&0xffffff, 36) + "}")
}

// isUnder reports whether a cell of usage still has a meter, and that tag.
func (l *layout) isUnder(cell persist.Cell, t tag) bool {
	return l.meters[cell.Meter] != nil && l.tagOf(cell) == t
}

// name returns a cell's key in the store, which ends with the cell's own. Only an id's cells need to be told their tag.
func (l *layout) name(cell persist.Cell, t tag) string {
	switch cell.Meter {
	case 0:
		return l.prefix + "id:" + string(t) + cell.Key
	case homeCell:
		return l.prefix + "home:" + cell.Key
	case fenceCell:
		return l.prefix + "fence:" + string(t) + cell.Key
	}
	if m := l.meters[cell.Meter]; m != nil {
		return l.prefix + "use:" + string(l.tagOf(cell)) + m.label + ":" + cell.Key
	}
	return l.prefix + "none:" + cell.Key // nothing is stored for a meter that is gone
}

// usageCell returns the cell of usage that a key in the store is, if it is one.
func (l *layout) usageCell(name string) (persist.Cell, bool) {
	_, rest, _ := strings.Cut(name, "}")
	id, _, _ := strings.Cut(rest, ".")
	_, key, _ := strings.Cut(rest, ":")
	meterID, _ := strconv.ParseInt(id, 10, 64)
	cell := persist.Cell{Meter: meterID, Key: key}
	return cell, l.meters[meterID] != nil && l.name(cell, "") == name
}

// spareKey returns a key that holds nothing, in one of the wanted hash slots.
func (c *conn) spareKey(wanted func(slot uint16) bool) string { return c.keyIn("spare", wanted) }

func (c *conn) keyIn(what string, wanted func(slot uint16) bool) string {
	for n := 0; ; n++ {
		if number := strconv.Itoa(n); wanted(slotOf(number)) {
			return c.prefix + what + ":{" + number + "}"
		}
	}
}
