package show

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sluice/sluice/engine/admin"
)

// Gap says in a sentence what the record lacks, from when to when, and why.
func Gap(g admin.Gap) string {
	until := dateTime(g.Until.Add(time.Second - 1))
	stretch := "before " + until
	if g.Since.Unix() > 0 {
		stretch = "from " + dateTime(g.Since) + " to " + until
	}
	lacks := map[admin.GapPart]string{
		admin.LacksCalls:       "admitted calls",
		admin.LacksSomeDenials: "some denials of keys that had many",
		admin.LacksDenials:     "denials",
		admin.LacksAll:         "calls",
	}[g.Lacks]
	return fmt.Sprintf("the record lacks %s %s: %s", lacks, stretch, gapCauses[g.Cause].full)
}

var gapCauses = map[admin.GapCause]struct{ brief, full string }{
	admin.GapStopped:   {"nothing was recording", "sluice was not running, or kept no record"},
	admin.GapFailing:   {"the store was failing", "the store was failing, so calls got errors"},
	admin.GapExpired:   {"it is older than the record keeps", "past its age (--record-age)"},
	admin.GapDropped:   {"it gave way to newer calls", "out of room (--record-size, or the disk)"},
	admin.GapBehind:    {"calls came too fast", "calls came faster than it could keep them"},
	admin.GapUnwritten: {"it could not be written", "it could not be written"},
	admin.GapDamaged:   {"the record is damaged", "it is damaged there"},
}

// GapCauseInBrief says in a few words why something is not on record.
func GapCauseInBrief(cause admin.GapCause) string {
	return cmp.Or(gapCauses[cause].brief, string(cause))
}

// Record sums up what the record holds.
func Record(h admin.RecordHealth) string {
	text := Bytes(h.Bytes) + " of " + Bytes(h.MostBytes)
	if !h.CallsSince.IsZero() {
		text += ", calls since " + dateTime(h.CallsSince)
	}
	if !h.DenialsSince.IsZero() && (h.CallsSince.IsZero() || h.DenialsSince.Before(h.CallsSince)) {
		text += ", denials since " + dateTime(h.DenialsSince)
	}
	return text
}

func dateTime(t time.Time) string { return t.Local().Format(time.DateTime) }
