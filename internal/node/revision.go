package node

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/policy"
)

// limitsSource tells limits that a node set from those of a program that embeds the database.
const limitsSource = "policies file"

// revision is a policies file with trials laid over it.
type revision struct {
	file   policy.File
	trials []trial
	// effective is the file as it would be with the trials confirmed.
	effective policy.File
	// limits are those in force: the effective ones, with the file's overrides.
	limits []engine.Limit
	// update puts the revision in force.
	update   engine.Update
	warnings []string
}

// parse spares a change from reading a text again, which takes seconds if it is large.
func (n *Node) parse(text []byte) (policy.File, error) {
	if n.lastFile.Limits != nil && bytes.Equal(n.lastFile.Text, text) {
		return n.lastFile, nil
	}
	if n.parsed != nil && bytes.Equal(n.parsed.file.Text, text) {
		return n.parsed.file, nil
	}
	limits, err := policy.Parse(n.file.name(), text)
	if err != nil {
		return policy.File{}, err
	}
	n.lastFile = policy.File{Text: text, Limits: limits}
	return n.lastFile, nil
}

// apply returns a text after an edit, which parse then knows.
func (n *Node) apply(text []byte, edit admin.Edit) (_ []byte, err error) {
	file := policy.File{Text: text}
	if edit.Op != admin.EditReplace {
		file, err = n.parse(text)
	}
	if err == nil {
		file, err = file.Apply(n.file.name(), edit)
	}
	if err != nil {
		return nil, err
	}
	n.lastFile = file
	return file.Text, nil
}

// revise works out the limits of a text and trials. A trial that does not fit
// the text is paused, since the text may be a file that is half written.
func (n *Node) revise(text []byte, trials []trial) (*revision, error) {
	file, err := n.parse(text)
	if err != nil {
		return nil, err
	}
	r := &revision{file: file, effective: file, limits: slices.Clone(file.Limits)}
	r.update = engine.Update{Limits: file.Limits, Source: limitsSource}
	for _, t := range trials {
		err := r.try(n.file.name(), t)
		if err != nil && !t.Paused {
			r.warnings = append(r.warnings, fmt.Sprintf("the trial of %s %s is paused, since it does not fit these limits; it goes on if it does again before its end", t.Limit, t.Fields))
		}
		t.Paused = err != nil
		r.trials = append(r.trials, t)
	}
	r.scheduleTrials()
	return r, nil
}

// try lays a trial's fields over the effective text and limits, if they fit.
func (r *revision) try(fileName string, t trial) error {
	tried, err := r.effective.Apply(fileName, t.edit())
	if err != nil {
		return err
	}
	r.effective = tried
	i := slices.IndexFunc(r.limits, func(l engine.Limit) bool { return l.Name == t.Limit })
	_ = policy.SetFields(&r.limits[i], t.Fields) // as Apply just did
	return nil
}

// scheduleTrials hands the trials that are not paused to the engine, which ends them.
func (r *revision) scheduleTrials() {
	var running []policy.Trial
	for _, t := range r.trials {
		if !t.Paused {
			running = append(running, t.Trial)
		}
	}
	r.update.Trials = policy.Tried(r.update.Limits, running)
}

// restoreRevision puts the revision back in force if another program has set
// other limits in the database.
func (n *Node) restoreRevision(ctx context.Context) error {
	if n.rules.Source() == limitsSource || n.state().Revision == 0 {
		return nil
	}
	r, err := n.current()
	if err != nil {
		return err
	}
	changes := compare(n.rules.Limits(), policy.WithoutOverrides(r.limits)) // which the engine does not list
	if len(changes) == 0 {
		_, _ = n.store.Apply(ctx, r.update) // failing that, it is tried again with the next change
		return nil
	}
	d := n.draft(admin.ChangeReload, admin.Author{By: "file", Reason: "another program had set other limits in the database"})
	d.setLimits(r)
	d.nextRevision(changes)
	_, err = d.commit(ctx)
	return err
}

// current returns the revision in force.
func (n *Node) current() (*revision, error) {
	s := n.state()
	if s.Revision == 0 {
		return &revision{}, nil
	}
	if n.parsed == nil || n.parsedRevision != s.Revision || !bytes.Equal(n.parsed.file.Text, n.text()) {
		r, err := n.revise(n.text(), s.Trials)
		if err != nil {
			return nil, err
		}
		n.parsed = r
		n.parsedRevision = s.Revision
	}
	return n.parsed, nil
}
