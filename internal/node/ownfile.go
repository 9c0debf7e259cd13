package node

import (
	"context"
	"fmt"

	json "github.com/go-json-experiment/json/v1"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/atomicfile"
	"github.com/sluice/sluice/internal/policy"
)

// fileNote holds a fileRecord, whose JSON is part of the stored format.
const fileNote = "policies-file"

// fileRecord is what a database remembers of its policies file.
type fileRecord struct {
	Path string `json:"path"`
	// Folder is where the database was, and Relative the way from there to the
	// file. They find the file again when both have been moved or copied.
	Folder   string `json:"folder"`
	Relative string `json:"relative"`
	// A reload up to this change may have replaced the text of another file.
	LastForeign int64 `json:"last_foreign,omitempty"`
}

func (r fileRecord) names(path string) bool { return r.Path == path || atomicfile.Same(r.Path, path) }

// storedFile returns the zero record for a database that remembers no file.
func storedFile(rules engine.Host) (r fileRecord) {
	_ = json.Unmarshal(rules.Note(fileNote), &r) // the store's checksums vouch for any note there is
	return r
}

// replacedAnotherFile reports whether undoing e could write one file's text into another.
func (n *Node) replacedAnotherFile(e entry) bool {
	return e.Kind == admin.ChangeReload && e.ID <= storedFile(n.rules).LastForeign
}

// ownFile is a policies file that its database remembers.
type ownFile struct {
	*diskFile
	scratch       bool
	adoptedByEdit bool
	// record is how the database should remember it.
	record fileRecord
}

func (f *ownFile) follow(ctx context.Context, n *Node) error {
	if n.awaitsSwitch() {
		return nil
	}
	return n.reload(ctx)
}

func (f *ownFile) describe(*Node, *admin.Status) {}

func (f *ownFile) isReadOnly() bool { return policy.WhyReadOnly(f.given) != "" }

func (f *ownFile) replace(old, text []byte) error {
	if f.scratch {
		return engine.Errorf(engine.ErrForbidden, "cannot write %s: this session is read-only", f.given)
	}
	return policy.Replace(f.given, old, text)
}

func (f *ownFile) remember(d *draft) {
	stored, next := storedFile(d.n.rules), f.record
	next.LastForeign = stored.LastForeign
	isSame := stored.names(next.Path)
	if isSame && stored.Folder == next.Folder {
		return
	}
	replacesText := d.entry.Limits != nil
	switch {
	case replacesText && !isSame:
		next.LastForeign = d.entry.ID
		d.entry.Summary = fmt.Sprintf("now follows %s: %s", next.Path, d.entry.Summary)
	case stored.Path == "":
		next.LastForeign = d.n.state().Last
	}
	d.update.Notes[fileNote] = encode(next)
}

// awaitsSwitch reports whether the node's file is not the database's until an edit makes it so.
func (n *Node) awaitsSwitch() bool {
	f, isOwn := n.file.(*ownFile)
	return isOwn && f.adoptedByEdit && !storedFile(n.rules).names(f.path)
}

// switchFile makes the node's file the database's, unless the edit is refused.
func (n *Node) switchFile(ctx context.Context, edit admin.Edit) (admin.Change, error) {
	if _, err := n.plan(edit, 0); err != nil {
		return admin.Change{}, err
	}
	loaded, err := n.loadFile(ctx, edit.Author)
	if err != nil || loaded.ID != 0 {
		return loaded, err
	}
	return n.draft(admin.ChangeReload, edit.Author).unchanged(fmt.Sprintf("now follows %s, which has the same limits", n.file.location()))
}
