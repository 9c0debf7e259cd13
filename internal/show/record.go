package show

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sluice/sluice/engine/admin"
)

// Gap says in a sentence what the record lacks, from when to when, and why.
func Gap(g admin.Gap) string {
	stretch := "before " + g.Until.Local().Add(time.Second-1).Format(time.DateTime)
	if g.Since.Unix() > 0 {
		stretch = fmt.Sprintf("from %s to %s", g.Since.Local().Format(time.DateTime), stretch[len("before "):])
	}
	lacks := map[admin.GapPart]string{
		admin.LacksCalls:       "admitted calls",
		admin.LacksSomeDenials: "some denials of keys that had many",
		admin.LacksDenials:     "denials",
		admin.LacksAll:         "calls",
	}[g.Lacks]
	return fmt.Sprintf("the record lacks %s %s: %s", lacks, stretch, GapCause(g.Cause))
}

// GapCause says why something is not on record.
func GapCause(cause admin.GapCause) string {
	return map[admin.GapCause]string{
		admin.GapStopped:   "sluice was not running, or kept no record",
		admin.GapFailing:   "the store was failing, so calls got errors",
		admin.GapExpired:   "past its age (--record-age)",
		admin.GapDropped:   "out of room (--record-size, or the disk)",
		admin.GapBehind:    "calls came faster than it could keep them",
		admin.GapUnwritten: "it could not be written",
		admin.GapDamaged:   "it is damaged there",
	}[cause]
}

// Record sums up what the record holds.
func Record(h admin.RecordHealth) string {
	text := fmt.Sprintf("%s of %s", humanize.IBytes(uint64(h.Bytes)), humanize.IBytes(uint64(h.MostBytes)))
	if !h.CallsSince.IsZero() {
		text += ", calls since " + h.CallsSince.Local().Format(time.DateTime)
	}
	if !h.DenialsSince.IsZero() && (h.CallsSince.IsZero() || h.DenialsSince.Before(h.CallsSince)) {
		text += ", denials since " + h.DenialsSince.Local().Format(time.DateTime)
	}
	return text
}
