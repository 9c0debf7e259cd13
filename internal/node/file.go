package node

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/policy"
)

// Policies is where the text of the limits lives.
type Policies interface {
	// name is for messages, and location for Status.
	name() string
	location() string
	// read returns the text that should be in force, given the one that is.
	read(inForce []byte) ([]byte, error)
	replace(old, text []byte) error
	// isReadOnly reports whether replace would refuse, as it does where the file is deployed.
	isReadOnly() bool
	// follow looks at the file, at the start and whenever it may have changed.
	follow(ctx context.Context, n *Node) error
	// remember adds what the store should know of the file to a draft that puts it in force.
	remember(d *draft)
	// describe adds what only this kind of file knows.
	describe(n *Node, status *admin.Status)
	// fault says why the file cannot be read or parsed, if that is so.
	fault(n *Node) string
}

type diskFile struct{ given, path string }

func newDiskFile(given string) *diskFile { return &diskFile{given: given, path: absolute(given)} }

func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path // the working folder is gone, which reading will report
}

func (f *diskFile) name() string                { return f.given }
func (f *diskFile) location() string            { return f.path }
func (f *diskFile) fault(n *Node) string        { return n.loadError() }
func (f *diskFile) read([]byte) ([]byte, error) { return policy.Read(f.given) }

type memoryFile struct {
	label string
	text  []byte
}

func (f *memoryFile) name() string                              { return f.label }
func (f *memoryFile) location() string                          { return f.label }
func (f *memoryFile) read([]byte) ([]byte, error)               { return f.text, nil }
func (f *memoryFile) follow(ctx context.Context, n *Node) error { return n.reload(ctx) }
func (f *memoryFile) fault(n *Node) string                      { return n.loadError() }
func (f *memoryFile) isReadOnly() bool                          { return false }
func (f *memoryFile) remember(*draft)                           {}
func (f *memoryFile) describe(*Node, *admin.Status)             {}

func (f *memoryFile) replace(_, text []byte) error {
	f.text = text
	return nil
}

// PoliciesFile returns where the policies file is.
func (n *Node) PoliciesFile() string { return n.file.location() }

// Reload takes notice of an outside edit, and logs why if it is not in force.
func (n *Node) Reload(ctx context.Context) error {
	err := n.file.follow(ctx, n)
	if problem := n.fileProblem(); problem != "" {
		n.log.Warn(problem)
	}
	return err
}

// fileProblem says why a file that was read without fault is not in force.
func (n *Node) fileProblem() string {
	var status admin.Status
	n.file.describe(n, &status)
	return status.PoliciesError
}

// reload puts the file in force if it differs from the revision that is.
func (n *Node) reload(ctx context.Context) error {
	err := n.exclusively(ctx, func() error { return n.followFile(ctx) })
	n.reloadPending.Store(errors.Is(err, engine.ErrUnavailable))
	return err
}

// followFile is reload for a change that is under way. A file that cannot be
// read or parsed is reported, and the last good limits stay.
func (n *Node) followFile(ctx context.Context) error {
	_, err := n.loadFile(ctx, admin.Author{By: "file"})
	return err
}

// loadFile returns the zero change if the file's text is in force already.
func (n *Node) loadFile(ctx context.Context, author admin.Author) (admin.Change, error) {
	text, err := n.file.read(n.text())
	s := n.state()
	if err == nil && s.Revision > 0 && bytes.Equal(text, n.text()) {
		n.reportFile(nil)
		return admin.Change{}, n.rememberFile(ctx)
	}
	var next *revision
	if err == nil {
		next, err = n.revise(text, s.Trials)
	}
	n.reportFile(err)
	if err != nil {
		return admin.Change{}, err
	}
	d := n.draft(admin.ChangeReload, author)
	if err := d.adopt(next); err != nil {
		return admin.Change{}, err
	}
	if len(next.trials) > 0 {
		// A trial hides an edit of its own fields, which is in force once it ends.
		before, _ := n.parse(n.text()) // both have parsed with the trials
		after, _ := n.parse(text)
		d.entry.describe(compare(before.Limits, after.Limits))
		d.entry.Diff = diff(n.text(), text)
	}
	n.file.remember(d)
	return d.commit(ctx)
}

// rememberFile is for a file whose text is in force already, which takes no entry in the history.
func (n *Node) rememberFile(ctx context.Context) error {
	d := n.draft(admin.ChangeReload, admin.Author{})
	n.file.remember(d)
	if len(d.update.Notes) == 0 {
		return nil
	}
	_, err := n.store.Apply(ctx, d.update)
	return err
}

func (n *Node) reportFile(err error) {
	if err == nil {
		n.fileError.Store(nil)
		return
	}
	last := n.fileError.Swap(new(err.Error()))
	if last == nil || *last != err.Error() {
		n.reloadFailures.Add(1)
		n.log.Error("the policies file is not in force; the last good limits stay", "error", err)
	}
}

func (n *Node) loadError() string {
	if problem := n.fileError.Load(); problem != nil {
		return *problem
	}
	return ""
}
