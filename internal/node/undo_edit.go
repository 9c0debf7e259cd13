package node

import (
	"slices"

	"github.com/aymanbagabas/go-udiff"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/policy"
)

// A splice is a [udiff.Edit] as it is stored.
type splice struct {
	Start int    `json:"start"`
	End   int    `json:"end"`
	New   string `json:"new,omitempty"`
}

func splicesBetween(before, after []byte) (splices []splice) {
	for _, edit := range udiff.Lines(string(before), string(after)) {
		splices = append(splices, splice(edit))
	}
	return splices
}

// textAfter returns the file as the change left it.
func (b limitsBefore) textAfter() (string, error) {
	var edits []udiff.Edit
	for _, s := range b.Splices {
		edits = append(edits, udiff.Edit(s))
	}
	return udiff.Apply(string(b.Text), edits)
}

// revisionWithout returns the revision in force with one edit taken out, and the later changes kept.
func (n *Node) revisionWithout(e entry, later []entry) (*revision, error) {
	if i := slices.IndexFunc(later, n.replacedAnotherFile); i >= 0 {
		return nil, engine.Errorf(engine.ErrInvalid, "change %d cannot be undone: change %d may have put another policies file in force", e.ID, later[i].ID)
	}
	later = slices.DeleteFunc(later, func(other entry) bool { return other.Limits == nil })
	isNewest := len(later) == 0 && !e.isArchived()
	text, fits := n.text(), true
	switch {
	case e.Limits.Splices != nil:
		text, fits = n.textWithout(*e.Limits)
	case e.Limits.Text != nil: // 0.1.0 did not store what it made of the text
		text, fits = e.Limits.Text, isNewest
	}
	if !fits {
		return nil, conflictOf(e, later)
	}
	// Only the newest edit brings back the trials that it ended. An outside edit starts and ends none.
	trials := n.state().Trials
	if !e.isArchived() && !slices.ContainsFunc(later, func(other entry) bool { return other.Kind != admin.ChangeReload }) {
		trials = e.Limits.Trials
	}
	return n.revise(text, slices.DeleteFunc(slices.Clone(trials), func(t trial) bool {
		began, _ := n.entry(t.Change)
		return t.Until <= n.rules.Now() || t.Change == e.ID || began.Undone
	}))
}

func conflictOf(e entry, later []entry) error {
	for _, other := range later {
		if slices.ContainsFunc(append([]string{e.Limit}, e.Changed...), other.concerns) {
			return errBuiltOn(e, other)
		}
	}
	return engine.Errorf(engine.ErrConflict, "change %d cannot be undone alone, since that part of the policies file has changed: edit the limit instead", e.ID)
}

// textWithout merges the way back from an edit with all that has been done to the file since.
func (n *Node) textWithout(edit limitsBefore) (text []byte, fits bool) {
	before, now := string(edit.Text), string(n.text())
	after, err := edit.textAfter()
	if err != nil || after == now {
		return edit.Text, err == nil
	}
	edits, fits := udiff.Merge(udiff.Lines(after, now), udiff.Lines(after, before))
	if !fits {
		return nil, false
	}
	merged, err := udiff.Apply(after, edits)
	if err != nil {
		return nil, false
	}
	// Lines can merge cleanly and still land in the wrong table.
	wanted, wantedParses := n.effectOf(after, before)
	got, gotParses := n.effectOf(now, merged)
	return []byte(merged), wantedParses && gotParses && slices.Equal(wanted, got)
}

// effectOf lists what the step from one text to another does to the limits.
func (n *Node) effectOf(from, to string) (steps []string, parses bool) {
	before, beforeErr := policy.Parse(n.file.name(), []byte(from))
	after, afterErr := policy.Parse(n.file.name(), []byte(to))
	for _, c := range compare(before, after) {
		steps = append(steps, c.String())
	}
	slices.Sort(steps)
	return steps, beforeErr == nil && afterErr == nil
}
