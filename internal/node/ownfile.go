package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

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

func (r fileRecord) names(path string) bool { return r.Path == path || sameFile(r.Path, path) }

// storedFile returns the zero record for a database that remembers no file.
func storedFile(rules engine.Host) (r fileRecord) {
	_ = json.Unmarshal(rules.Note(fileNote), &r) // the store's checksums vouch for any note there is
	return r
}

// replacedAnotherFile reports whether undoing e could write one file's text into another.
func (n *Node) replacedAnotherFile(e entry) bool {
	return e.Kind == admin.ChangeReload && e.ID <= storedFile(n.rules).LastForeign
}

// FileChoice is what the user said about the policies file of a database file.
type FileChoice struct {
	Path, Database string
	// Implied says that Path is only the default.
	Implied bool
	// Adopt makes a Path that the user named the database's file, whichever it had.
	Adopt bool
	// ByEdit leaves that step to an edit that replaces all limits, so that it can be previewed or refused.
	ByEdit bool
	// Scratch says that the rules are a copy which is not stored. Any file can
	// be tried on them, and none is written.
	Scratch bool
	Warn    func(message string)
}

// OwnFile finds the policies file of a database. That file is the truth: the
// node follows it, and writes edits to it.
func OwnFile(rules engine.Host, c FileChoice) (Policies, error) {
	stored, text := storedFile(rules), rules.Note(textNote)
	own := ""
	if stored.Path != "" {
		own = c.remembered(stored)
	} else if text != nil {
		own = c.recognized(text)
		if own == "" && c.Scratch {
			c.Warn(fmt.Sprintf("showing the limits stored in %s, which does not know its policies file yet: --policies names it", c.Database))
			return &memoryFile{c.Database, text}, nil
		} else if own == "" {
			return nil, engine.Errorf(engine.ErrInvalid, "%s does not know its policies file yet, and its limits are not those in %s: name the file with --policies, once", c.Database, c.Path)
		}
	}
	path, err := c.between(own)
	if err != nil {
		return nil, err
	}
	f := &ownFile{diskFile: newDiskFile(path), scratch: c.Scratch, adoptedByEdit: c.Adopt && c.ByEdit && text != nil}
	f.record = fileRecord{Path: f.path, Folder: c.folder()}
	f.record.Relative, _ = filepath.Rel(f.record.Folder, filepath.Join(realFolder(f.path), filepath.Base(f.path))) // none leads to another drive
	return f, nil
}

// between chooses between the user's file and the database's own, if it has one.
func (c FileChoice) between(own string) (string, error) {
	switch {
	case own == "" || own == c.Path || sameFile(own, c.Path):
		return c.Path, nil
	case c.Implied:
		if !isGone(c.Path) {
			c.Warn(fmt.Sprintf("using %s, not %s, since %s belongs to that file", own, c.Path, c.Database))
		}
		return own, nil
	case c.Adopt:
		return c.Path, nil
	case c.Scratch:
		c.Warn(fmt.Sprintf("showing what %s would do; %s belongs to %s, and stays as it is", c.Path, c.Database, own))
		return c.Path, nil
	}
	return "", engine.Errorf(engine.ErrInvalid, "%s belongs to %s, not %s: name that file or only --db, use another database, or switch with 'sluice apply %[3]s --policies %[3]s'", c.Database, own, c.Path)
}

// remembered returns the file that the record leads to, or "" if that is gone.
func (c FileChoice) remembered(r fileRecord) string {
	if r.Folder != c.folder() {
		// A copy of a database must not edit the original's file if it has another.
		cameAlong := filepath.Join(c.folder(), r.Relative)
		switch {
		case r.Relative != "" && !isGone(cameAlong) && !sameFile(cameAlong, r.Path):
			return cameAlong
		case !c.Implied:
			return ""
		case !isGone(c.besideDatabase()):
			return c.besideDatabase()
		}
	}
	// With nothing to take its place, it is the file to wait for or to report as missing.
	if !isGone(r.Path) || c.Implied && isGone(c.Path) {
		return r.Path
	}
	return ""
}

// recognized finds the file of a database that has only its text to go by, as
// one of format 1 does. It returns "" if that would be a guess.
func (c FileChoice) recognized(text []byte) string {
	beside := c.besideDatabase()
	switch {
	case holds(c.Path, text) || c.Adopt && !isGone(c.Path):
		return c.Path
	case holds(beside, text) || c.Implied && !isGone(beside):
		return beside
	case !c.Implied || c.Adopt:
		return c.Path
	}
	return ""
}

func (c FileChoice) folder() string { return realFolder(atomicfile.Target(c.Database)) }

func (c FileChoice) besideDatabase() string { return filepath.Join(c.folder(), policy.DefaultFile) }

// realFolder returns the one spelling of a file's folder that has no links in it.
func realFolder(file string) string {
	folder := filepath.Dir(absolute(file))
	if resolved, err := filepath.EvalSymlinks(folder); err == nil {
		return resolved
	}
	return folder
}

// isGone is false for a file that is only out of this user's reach.
func isGone(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func holds(path string, text []byte) bool {
	content, err := policy.Read(path)
	return err == nil && bytes.Equal(content, text)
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
