// Package cli is sluice's command line.
package cli

import (
	"io"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/attach"
	"github.com/sluice/sluice/internal/traffic/archive"
)

// Process is what the commands use of the process that they run in.
type Process struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Getenv         func(name string) string
	// Starter is the policies file that init writes.
	Starter []byte
	// Version may be empty, for the one that the go command stamped.
	Version string
}

// app is one run of the command line: its process and its global flags.
type app struct {
	Process

	policies  string
	db        string
	server    string
	tokenFile string
	json      bool
	readOnly  bool
	sync      time.Duration
	maxKeys   int
	maxMemory int64
	noRecord  bool
	record    archive.Settings
	// policiesNamed is set unless policies is the default.
	policiesNamed bool
	// onlyLooks is set for calls that only read.
	onlyLooks bool
	// adopts is set if the command makes the named policies file that of the database.
	adopts bool
	// replaces is set if the command replaces all limits.
	replaces bool

	// simulation is set while the command is a line of a scenario.
	simulation *simulation
}

// dbPath returns --db, which defaults to a file beside the policies.
func (a *app) dbPath() string {
	if a.db != "" {
		return a.db
	}
	return filepath.Join(filepath.Dir(a.policies), "sluice.db")
}

// fullDBPath is for a process that others may attach to from another folder.
// filepath.Abs would drop a ".." without following the link before it.
func (a *app) fullDBPath() string {
	path := a.dbPath()
	cwd, err := os.Getwd()
	if err != nil || filepath.IsAbs(path) || attach.IsShared(path) {
		return path
	}
	if strings.Contains(path, "..") {
		return cwd + string(filepath.Separator) + path
	}
	return filepath.Join(cwd, path)
}

// user names whoever runs the command, for the history.
func (a *app) user() string {
	if name := a.Getenv("SUDO_USER"); name != "" {
		return access.LocalAuthor(name)
	}
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return ""
}

// author signs a change.
func (a *app) author(reason string) admin.Author {
	return admin.Author{By: a.user(), Reason: reason}
}

// isTerminal reports whether one of the process's streams is a terminal.
func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
