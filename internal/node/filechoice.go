package node

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/atomicfile"
	"github.com/sluice/sluice/internal/policy"
)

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
		}
		if own == "" {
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
	case own == "" || own == c.Path || atomicfile.Same(own, c.Path):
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
		case r.Relative != "" && !isGone(cameAlong) && !atomicfile.Same(cameAlong, r.Path):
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

func holds(path string, text []byte) bool {
	content, err := policy.Read(path)
	return err == nil && bytes.Equal(content, text)
}
